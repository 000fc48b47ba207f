#include "copy.h"

#include <string.h>
#include <unistd.h>

#include "archive_stream.h"
#include "tree.h"

static struct archive_stream archive;

static int conclude(int result, struct error *err)
{
	if (result == 0)
		result = failures_check(&archive.failures, err);
	return result < 0 ? fail_within(err, "in the guest, ") : 0;
}

int copy_pack(const char *source, const char *const *exclude, bool is_plain, struct error *err)
{
	archive.fd = STDOUT_FILENO;
	archive.exclude = exclude;
	archive.is_plain = is_plain;
	return conclude(archive_pack(&archive, source, err), err);
}

static int unpack(const char *source, const char *destination, struct error *err)
{
	AUTO_FREE char *parents = strdup(destination);
	struct archive_place place;
	int kind = archive_peek(&archive, err);

	if (kind < 0)
		return -1;
	/* A directory becomes DESTINATION/, and anything else goes into it. */
	for (size_t size = parents ? strlen(parents) : 0;
	     kind == ARCHIVE_DIRECTORY && size && parents[size - 1] == '/'; size--)
		parents[size - 1] = '\0';
	if (!parents || tree_make_parents(parents, 0755) < 0)
		return fail_errno(err, "cannot make the directory for %s", destination);
	if (archive_locate(source, destination, &place, err) < 0)
		return -1;
	return archive_unpack(&archive, place.directory, place.name, err);
}

int copy_unpack(const char *source, const char *destination, struct error *err)
{
	archive.fd = STDIN_FILENO;
	archive_name_top(&archive, source);
	return conclude(unpack(source, destination, err), err);
}
