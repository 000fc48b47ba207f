/* Finds where a copy goes, and tracks the path of the current entry. */
#include "archive_stream.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pattern.h"
#include "text.h"

void archive_name_top(struct archive_stream *archive, const char *source)
{
	snprintf(archive->path, PATH_MAX, "%s", source);
	size_t length = strlen(archive->path);
	archive->top_length = length - (length && archive->path[length - 1] == '/');
}

size_t archive_descend(struct archive_stream *archive, const char *name)
{
	size_t mark = strlen(archive->path);

	text_append(archive->path, sizeof(archive->path), "%s%s",
		    mark && archive->path[mark - 1] == '/' ? "" : "/", name);
	return mark;
}

void archive_ascend(struct archive_stream *archive, size_t mark)
{
	archive->path[mark] = '\0';
}

void archive_leave_out(struct archive_stream *archive)
{
	struct archive_tally *tally = &archive->tally;

	if (!tally->left_out++)
		text_append(tally->first_left_out, sizeof(tally->first_left_out), "%s",
			    archive->path);
}

const char *archive_inner_path(const struct archive_stream *archive)
{
	const char *path = archive->path + archive->top_length;

	return strlen(path) < PATH_MAX ? path : NULL;
}

bool archive_is_excluded(const struct archive_stream *archive)
{
	return pattern_matches_any(archive->exclude, archive->path + archive->top_length);
}

static int take_last_name(const char *path, struct archive_place *place, struct error *err)
{
	AUTO_FREE char *copy = strdup(path);

	if (!copy)
		return fail_errno(err, "cannot copy %s", path);
	const char *name = basename(copy);
	bool is_contents = !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "/");
	*place = (struct archive_place){ .directory = -1, .needs_directory = is_contents };
	if (!text_append(place->name, sizeof(place->name), "%s", is_contents ? "." : name))
		return fail(err, "the last part of %s is too long for a file's name", path);
	return 0;
}

int archive_locate(const char *source, const char *destination, struct archive_place *place,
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

int archive_locate_safely(const char *source, const char *destination, struct archive_place *place,
			  struct error *err)
{
	struct stat status;

	if (lstat(destination, &status) == 0 && S_ISLNK(status.st_mode))
		return fail(
			err,
			"%s is a symbolic link, which a copy does not follow; copy to another name",
			destination);
	if (archive_locate(source, destination, place, err) < 0)
		return -1;
	return faccessat(place->directory, ".", W_OK | X_OK, AT_EACCESS) < 0
		       ? fail_errno(err, "cannot copy to %s", destination)
		       : 0;
}
