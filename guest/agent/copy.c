#include "copy.h"

#include <string.h>
#include <unistd.h>

#include "parcel.h"
#include "tree.h"

static struct parcel parcel;

static int conclude(int result, struct error *err)
{
	if (result == 0)
		result = failures_check(&parcel.failures, err);
	return result < 0 ? fail_within(err, "in the guest, ") : 0;
}

int copy_pack(const char *source, const char *const *exclude, bool is_plain, struct error *err)
{
	parcel.fd = STDOUT_FILENO;
	parcel.exclude = exclude;
	parcel.is_plain = is_plain;
	return conclude(parcel_pack(&parcel, source, err), err);
}

static int unpack(const char *source, const char *destination, struct error *err)
{
	AUTO_FREE char *parents = strdup(destination);
	struct parcel_place place;
	int kind = parcel_peek(&parcel, err);

	if (kind < 0)
		return -1;
	/* A directory becomes DESTINATION/, and anything else goes into it. */
	for (size_t size = parents ? strlen(parents) : 0;
	     kind == PARCEL_DIRECTORY && size && parents[size - 1] == '/'; size--)
		parents[size - 1] = '\0';
	if (!parents || tree_make_parents(parents, 0755) < 0)
		return fail_errno(err, "cannot make the directory for %s", destination);
	if (parcel_locate(source, destination, &place, err) < 0)
		return -1;
	return parcel_unpack(&parcel, place.directory, place.name, err);
}

int copy_unpack(const char *source, const char *destination, struct error *err)
{
	parcel.fd = STDIN_FILENO;
	parcel_name_top(&parcel, source);
	return conclude(unpack(source, destination, err), err);
}
