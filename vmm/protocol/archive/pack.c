/* Writes a file or a tree as an archive. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive_stream.h"
#include "fd.h"
#include "holes.h"
#include "inodes.h"
#include "prefetch.h"
#include "text.h"
#include "tree.h"

#define HOLE_BYTES (sizeof(uint32_t) + sizeof(uint64_t))
#define LEAST_READ_BYTES (32 * KIB)
/* This fills a pipe of the usual size, which is only then enlarged. */
#define LEAST_BATCH_BYTES (256 * KIB)

/* A batch grows only with its pipe, so that a copy with a narrow window touches little memory. */
static size_t bytes_left(const struct archive_stream *archive)
{
	return MIN(MAX(archive->pipe_bytes, LEAST_BATCH_BYTES), sizeof(archive->buffer)) -
	       archive->end;
}

static int flush(struct archive_stream *archive, struct error *err)
{
	archive->broken = fd_write_all(archive->fd, archive->buffer, archive->end) < 0;
	archive->end = 0;
	if (archive->broken)
		return fail_errno(err, "cannot send %s", archive->path);
	int pipe_bytes = fcntl(archive->fd, F_GETPIPE_SZ);
	archive->pipe_bytes = (size_t)MAX(pipe_bytes, 0);
	return 0;
}

static int make_room(struct archive_stream *archive, size_t size, struct error *err)
{
	return bytes_left(archive) < size ? flush(archive, err) : 0;
}

static int put(struct archive_stream *archive, const void *data, size_t size, struct error *err)
{
	if (make_room(archive, size, err) < 0)
		return -1;
	memcpy(archive->buffer + archive->end, data, size);
	archive->end += size;
	return 0;
}

/* The entry is called `at` in `parent`, and `name` in the archive. */
struct entry {
	int parent;
	const char *at, *name;
	unsigned depth;
	struct prefetch *prefetch; /* of its directory, or NULL for the top */
	size_t position;	   /* in that directory's listing */
	struct stat status;
};

/* Goes on without an entry, for the reason in ERR. */
static int skip_entry(struct archive_stream *archive, const struct entry *entry,
		      const struct error *err)
{
	if (!entry->depth)
		return -1;
	failures_add(&archive->failures, err);
	return 0;
}

static int cannot_read(struct archive_stream *archive, const struct entry *entry, struct error *err)
{
	error_set(err, errno, "cannot read %s", archive->path);
	return skip_entry(archive, entry, err);
}

static int put_header(struct archive_stream *archive, enum archive_kind kind,
		      const struct entry *entry, uint64_t size, struct error *err)
{
	const struct stat *status = &entry->status;
	const struct archive_header header = {
		.kind = (uint16_t)kind,
		.name_size = (uint16_t)strlen(entry->name),
		.mode = status->st_mode & ALLPERMS,
		.size = size,
		.accessed_s = status->st_atim.tv_sec,
		.modified_s = status->st_mtim.tv_sec,
		.accessed_ns = (uint32_t)status->st_atim.tv_nsec,
		.modified_ns = (uint32_t)status->st_mtim.tv_nsec,
	};

	return put(archive, &header, sizeof(header), err) < 0
		       ? -1
		       : put(archive, entry->name, header.name_size, err);
}

static int put_link(struct archive_stream *archive, enum archive_kind kind,
		    const struct entry *entry, const char *target, struct error *err)
{
	return put_header(archive, kind, entry, strlen(target), err) < 0
		       ? -1
		       : put(archive, target, strlen(target), err);
}

static void observe(const struct archive_stream *archive, const struct entry *entry,
		    const void *data, size_t size)
{
	if (archive->observe)
		archive->observe(archive, &entry->status, data, size);
}

/* Reads a chunk straight into the buffer, which has room. Returns its size. */
static ssize_t put_chunk(struct archive_stream *archive, const struct entry *entry,
			 struct sparse_reader *reader)
{
	uint8_t *chunk = archive->buffer + archive->end;
	uint64_t hole;
	uint32_t size;
	ssize_t count = sparse_read(reader, chunk + sizeof(size),
				    bytes_left(archive) - sizeof(size) - HOLE_BYTES, &hole);

	size = (uint32_t)MAX(count, 0);
	if (hole) {
		observe(archive, entry, NULL, hole);
		memmove(chunk + HOLE_BYTES + sizeof(size), chunk + sizeof(size), size);
		chunk = mempcpy(chunk, &(uint32_t){ ARCHIVE_HOLE }, sizeof(uint32_t));
		chunk = mempcpy(chunk, &hole, sizeof(hole));
	}
	observe(archive, entry, chunk + sizeof(size), size);
	memcpy(chunk, count < 0 ? &(uint32_t){ ARCHIVE_UNREADABLE } : &size, sizeof(size));
	archive->end = (size_t)(chunk - archive->buffer) + sizeof(size) + size;
	return count;
}

static int pack_entry(struct archive_stream *archive, struct entry *entry, struct error *err);

static int pack_file(struct archive_stream *archive, const struct entry *entry, struct error *err)
{
	const struct stat *status = &entry->status;
	const char *original = inodes_find(&archive->linked, status);

	if (original) {
		observe(archive, entry, NULL, 0);
		return put_link(archive, ARCHIVE_HARD_LINK, entry, original, err);
	}
	/* It may have been swapped for a link or a FIFO since we looked. */
	AUTO_CLOSE int fd = openat(entry->parent, entry->at,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return cannot_read(archive, entry, err);
	if (entry->prefetch && status->st_size)
		prefetch_from(entry->prefetch, entry->parent, entry->position, fd);

	uint64_t holes = archive->is_plain ? 0 : holes_in(status);
	struct sparse_reader reader = sparse_open(fd, holes);
	if (put_header(archive, archive->is_plain ? ARCHIVE_FILE : ARCHIVE_SPARSE_FILE, entry,
		       (uint64_t)status->st_size - holes, err) < 0)
		return -1;
	for (ssize_t count = 1; count;) {
		if (make_room(archive, LEAST_READ_BYTES, err) < 0)
			return -1;
		count = put_chunk(archive, entry, &reader);
		if (count < 0)
			return archive->is_plain ? fail_errno(err, "cannot read %s", archive->path)
						 : cannot_read(archive, entry, err);
	}
	/* A file that is not noted here is sent again under its other names. */
	const char *path = archive_inner_path(archive);
	if (status->st_nlink > 1 && !archive->is_plain && path)
		inodes_add(&archive->linked, status, path, strlen(path) + 1);
	return 0;
}

static int pack_link(struct archive_stream *archive, const struct entry *entry, struct error *err)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(entry->parent, entry->at, target, sizeof(target) - 1);

	if (size < 0)
		return cannot_read(archive, entry, err);
	target[size] = '\0';
	return put_link(archive, ARCHIVE_LINK, entry, target, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_directory(struct archive_stream *archive, const struct entry *entry,
			  struct error *err)
{
	if (entry->depth == TREE_MAX_DEPTH) {
		error_set(err, 0, "directories nest more than %d deep, at %s", TREE_MAX_DEPTH,
			  archive->path);
		return skip_entry(archive, entry, err);
	}
	AUTO_CLOSEDIR DIR *listing = tree_list(entry->parent, entry->at);
	if (!listing)
		return cannot_read(archive, entry, err);
	if (put_header(archive, ARCHIVE_DIRECTORY, entry, 0, err) < 0)
		return -1;
	AUTO_END_PREFETCH struct prefetch prefetch = { 0 };
	size_t position = 0;
	for (const char *name; (name = tree_next(listing));) {
		struct entry child = { dirfd(listing),	 name,	    name,
				       entry->depth + 1, &prefetch, .position = position++ };
		size_t mark = archive_descend(archive, name);

		if (!archive_is_excluded(archive) && pack_entry(archive, &child, err) < 0)
			return -1;
		archive_ascend(archive, mark);
	}
	if (errno && cannot_read(archive, entry, err) < 0)
		return -1;
	return put(archive, &(struct archive_header){ .kind = ARCHIVE_END },
		   sizeof(struct archive_header), err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_entry(struct archive_stream *archive, struct entry *entry, struct error *err)
{
	/* What has gone since its directory was listed is no longer part of the tree. */
	if (fstatat(entry->parent, entry->at, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && entry->depth ? 0 : cannot_read(archive, entry, err);
	if (S_ISREG(entry->status.st_mode))
		return pack_file(archive, entry, err);
	if (S_ISDIR(entry->status.st_mode))
		return pack_directory(archive, entry, err);
	if (S_ISLNK(entry->status.st_mode))
		return pack_link(archive, entry, err);
	if (!entry->depth)
		return fail(err, "cannot copy %s, which is a device, FIFO or socket",
			    archive->path);
	archive_leave_out(archive);
	return put_header(archive, ARCHIVE_OTHER, entry, 0, err);
}

int archive_pack(struct archive_stream *archive, const char *path, struct error *err)
{
	struct entry top = { AT_FDCWD, path, "", .depth = 0 };

	archive_name_top(archive, path);
	int result = pack_entry(archive, &top, err);
	inodes_free(&archive->linked);
	return result < 0 ? -1 : flush(archive, err);
}
