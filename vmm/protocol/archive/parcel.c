/* Paths: where a copy goes, and where a walk has got to. */
#include "parcel.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pattern.h"
#include "text.h"

void parcel_name_top(struct parcel *parcel, const char *source)
{
	snprintf(parcel->path, PATH_MAX, "%s", source);
	size_t length = strlen(parcel->path);
	parcel->top_length = length - (length && parcel->path[length - 1] == '/');
}

size_t parcel_descend(struct parcel *parcel, const char *name)
{
	size_t mark = strlen(parcel->path);

	text_append(parcel->path, sizeof(parcel->path), "%s%s",
		    mark && parcel->path[mark - 1] == '/' ? "" : "/", name);
	return mark;
}

void parcel_ascend(struct parcel *parcel, size_t mark)
{
	parcel->path[mark] = '\0';
}

void parcel_leave_out(struct parcel *parcel)
{
	struct parcel_tally *tally = &parcel->tally;

	if (!tally->left_out++)
		text_append(tally->first_left_out, sizeof(tally->first_left_out), "%s",
			    parcel->path);
}

const char *parcel_inner_path(const struct parcel *parcel)
{
	const char *path = parcel->path + parcel->top_length;

	return strlen(path) < PATH_MAX ? path : NULL;
}

bool parcel_is_excluded(const struct parcel *parcel)
{
	return pattern_matches_any(parcel->exclude, parcel->path + parcel->top_length);
}

static int take_last_name(const char *path, struct parcel_place *place, struct error *err)
{
	AUTO_FREE char *copy = strdup(path);

	if (!copy)
		return fail_errno(err, "cannot copy %s", path);
	const char *name = basename(copy);
	bool is_contents = !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "/");
	*place = (struct parcel_place){ .directory = -1, .needs_directory = is_contents };
	if (!text_append(place->name, sizeof(place->name), "%s", is_contents ? "." : name))
		return fail(err, "the last part of %s is too long for a file's name", path);
	return 0;
}

int parcel_locate(const char *source, const char *destination, struct parcel_place *place,
		  struct error *err)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;

	if (!source[0] || !destination[0])
		return fail(err, "a copy needs a source and a destination, and one is empty");
	if (take_last_name(source, place, err) < 0)
		return -1;
	place->directory = open(destination, flags);
	if (place->directory >= 0)
		return 0;

	AUTO_FREE char *parent = strdup(destination);
	if (take_last_name(destination, place, err) < 0)
		return -1;
	place->needs_directory |= destination[strlen(destination) - 1] == '/';
	place->directory = parent ? open(dirname(parent), flags) : -1;
	return place->directory < 0 ? fail_errno(err, "cannot copy to %s", destination) : 0;
}

int parcel_locate_safely(const char *source, const char *destination, struct parcel_place *place,
			 struct error *err)
{
	struct stat status;

	if (lstat(destination, &status) == 0 && S_ISLNK(status.st_mode))
		return fail(
			err,
			"%s is a symbolic link, which a copy does not follow; copy to another name",
			destination);
	if (parcel_locate(source, destination, place, err) < 0)
		return -1;
	return faccessat(place->directory, ".", W_OK | X_OK, AT_EACCESS) < 0
		       ? fail_errno(err, "cannot copy to %s", destination)
		       : 0;
}
