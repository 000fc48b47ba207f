#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "holes.h"
#include "inodes.h"
#include "parcel.h"
#include "text.h"
#include "tree.h"

#define HOLE_BYTES (sizeof(uint32_t) + sizeof(uint64_t))
#define LEAST_READ_BYTES (32 * KIB)
#define LEAST_BATCH_BYTES (256 * KIB) /* fills a usual pipe, which is only then widened */

/* A batch grows only with its pipe, so that a copy with a narrow window touches little memory. */
static size_t room_left(const struct parcel *parcel)
{
	return MIN(MAX(parcel->pipe_bytes, LEAST_BATCH_BYTES), sizeof(parcel->buffer)) -
	       parcel->end;
}

static int flush(struct parcel *parcel, struct error *err)
{
	parcel->broken = fd_write_all(parcel->fd, parcel->buffer, parcel->end) < 0;
	parcel->end = 0;
	if (parcel->broken)
		return fail_errno(err, "cannot send %s", parcel->path);
	int pipe_bytes = fcntl(parcel->fd, F_GETPIPE_SZ);
	parcel->pipe_bytes = (size_t)MAX(pipe_bytes, 0);
	return 0;
}

static int make_room(struct parcel *parcel, size_t size, struct error *err)
{
	return room_left(parcel) < size ? flush(parcel, err) : 0;
}

static int put(struct parcel *parcel, const void *data, size_t size, struct error *err)
{
	if (make_room(parcel, size, err) < 0)
		return -1;
	memcpy(parcel->buffer + parcel->end, data, size);
	parcel->end += size;
	return 0;
}

/* An entry is AT in PARENT, and goes into the parcel as NAME. */
struct entry {
	int parent;
	const char *at, *name;
	unsigned depth;
	struct stat status;
};

/* Goes on without an entry, for the reason in ERR. */
static int pass_over(struct parcel *parcel, const struct entry *entry, const struct error *err)
{
	if (!entry->depth)
		return -1;
	failures_add(&parcel->failures, err);
	return 0;
}

static int cannot_read(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	error_set(err, errno, "cannot read %s", parcel->path);
	return pass_over(parcel, entry, err);
}

static int put_header(struct parcel *parcel, enum parcel_kind kind, const struct entry *entry,
		      uint64_t size, struct error *err)
{
	const struct stat *status = &entry->status;
	const struct parcel_header header = {
		.kind = (uint16_t)kind,
		.name_size = (uint16_t)strlen(entry->name),
		.mode = status->st_mode & ALLPERMS,
		.size = size,
		.accessed_s = status->st_atim.tv_sec,
		.modified_s = status->st_mtim.tv_sec,
		.accessed_ns = (uint32_t)status->st_atim.tv_nsec,
		.modified_ns = (uint32_t)status->st_mtim.tv_nsec,
	};

	return put(parcel, &header, sizeof(header), err) < 0
		       ? -1
		       : put(parcel, entry->name, header.name_size, err);
}

static int put_link(struct parcel *parcel, enum parcel_kind kind, const struct entry *entry,
		    const char *target, struct error *err)
{
	return put_header(parcel, kind, entry, strlen(target), err) < 0
		       ? -1
		       : put(parcel, target, strlen(target), err);
}

static void observe(const struct parcel *parcel, const struct entry *entry, const void *data,
		    size_t size)
{
	if (parcel->observe)
		parcel->observe(parcel, &entry->status, data, size);
}

/* Reads a chunk straight into the buffer, which has room. Returns its size. */
static ssize_t put_chunk(struct parcel *parcel, const struct entry *entry,
			 struct sparse_reader *reader)
{
	uint8_t *chunk = parcel->buffer + parcel->end;
	uint64_t hole;
	uint32_t size;
	ssize_t count = sparse_read(reader, chunk + sizeof(size),
				    room_left(parcel) - sizeof(size) - HOLE_BYTES, &hole);

	size = (uint32_t)MAX(count, 0);
	if (hole) {
		observe(parcel, entry, NULL, hole);
		memmove(chunk + HOLE_BYTES + sizeof(size), chunk + sizeof(size), size);
		chunk = mempcpy(chunk, &(uint32_t){ PARCEL_HOLE }, sizeof(uint32_t));
		chunk = mempcpy(chunk, &hole, sizeof(hole));
	}
	observe(parcel, entry, chunk + sizeof(size), size);
	memcpy(chunk, count < 0 ? &(uint32_t){ PARCEL_UNREADABLE } : &size, sizeof(size));
	parcel->end = (size_t)(chunk - parcel->buffer) + sizeof(size) + size;
	return count;
}

static int pack_entry(struct parcel *parcel, struct entry *entry, struct error *err);

static int pack_file(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	const struct stat *status = &entry->status;
	const char *original = inodes_find(&parcel->linked, status);

	if (original) {
		observe(parcel, entry, NULL, 0);
		return put_link(parcel, PARCEL_HARD_LINK, entry, original, err);
	}
	/* It may have been swapped for a link or a FIFO since we looked. */
	AUTO_CLOSE int fd = openat(entry->parent, entry->at,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return cannot_read(parcel, entry, err);

	uint64_t holes = parcel->is_plain ? 0 : holes_in(status);
	struct sparse_reader reader = sparse_open(fd, holes);
	if (put_header(parcel, parcel->is_plain ? PARCEL_FILE : PARCEL_SPARSE_FILE, entry,
		       (uint64_t)status->st_size - holes, err) < 0)
		return -1;
	for (ssize_t count = 1; count;) {
		if (make_room(parcel, LEAST_READ_BYTES, err) < 0)
			return -1;
		count = put_chunk(parcel, entry, &reader);
		if (count < 0)
			return parcel->is_plain ? fail_errno(err, "cannot read %s", parcel->path)
						: cannot_read(parcel, entry, err);
	}
	/* A file that is not noted here is sent again under its other names. */
	const char *path = parcel_inner_path(parcel);
	if (status->st_nlink > 1 && !parcel->is_plain && path)
		inodes_add(&parcel->linked, status, path, strlen(path) + 1);
	return 0;
}

static int pack_link(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(entry->parent, entry->at, target, sizeof(target) - 1);

	if (size < 0)
		return cannot_read(parcel, entry, err);
	target[size] = '\0';
	return put_link(parcel, PARCEL_LINK, entry, target, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_directory(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	if (entry->depth == TREE_MAX_DEPTH) {
		error_set(err, 0, "directories nest more than %d deep, at %s", TREE_MAX_DEPTH,
			  parcel->path);
		return pass_over(parcel, entry, err);
	}
	AUTO_CLOSEDIR DIR *listing = tree_list(entry->parent, entry->at);
	if (!listing)
		return cannot_read(parcel, entry, err);
	if (put_header(parcel, PARCEL_DIRECTORY, entry, 0, err) < 0)
		return -1;
	for (const char *name; (name = tree_next(listing));) {
		struct entry child = { dirfd(listing), name, name, .depth = entry->depth + 1 };
		size_t mark = parcel_descend(parcel, name);

		if (!parcel_is_excluded(parcel) && pack_entry(parcel, &child, err) < 0)
			return -1;
		parcel_ascend(parcel, mark);
	}
	if (errno && cannot_read(parcel, entry, err) < 0)
		return -1;
	return put(parcel, &(struct parcel_header){ .kind = PARCEL_END },
		   sizeof(struct parcel_header), err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_entry(struct parcel *parcel, struct entry *entry, struct error *err)
{
	/* What has gone since its directory was listed is no longer part of the tree. */
	if (fstatat(entry->parent, entry->at, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && entry->depth ? 0 : cannot_read(parcel, entry, err);
	if (S_ISREG(entry->status.st_mode))
		return pack_file(parcel, entry, err);
	if (S_ISDIR(entry->status.st_mode))
		return pack_directory(parcel, entry, err);
	if (S_ISLNK(entry->status.st_mode))
		return pack_link(parcel, entry, err);
	if (!entry->depth)
		return fail(err, "cannot copy %s, which is a device, FIFO or socket", parcel->path);
	parcel_leave_out(parcel);
	return put_header(parcel, PARCEL_OTHER, entry, 0, err);
}

int parcel_pack(struct parcel *parcel, const char *path, struct error *err)
{
	struct entry top = { AT_FDCWD, path, "", .depth = 0 };

	parcel_name_top(parcel, path);
	int result = pack_entry(parcel, &top, err);
	inodes_free(&parcel->linked);
	return result < 0 ? -1 : flush(parcel, err);
}
