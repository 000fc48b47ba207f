#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "parcel.h"
#include "text.h"
#include "tree.h"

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

static int put_header(struct parcel *parcel, enum parcel_kind kind, const char *name,
		      const struct stat *status, struct error *err)
{
	const struct parcel_header header = {
		.kind = (uint16_t)kind,
		.name_size = (uint16_t)strlen(name),
		.mode = status->st_mode & ALLPERMS,
		.size = (uint64_t)status->st_size,
		.accessed_s = status->st_atim.tv_sec,
		.modified_s = status->st_mtim.tv_sec,
		.accessed_ns = (uint32_t)status->st_atim.tv_nsec,
		.modified_ns = (uint32_t)status->st_mtim.tv_nsec,
	};

	return put(parcel, &header, sizeof(header), err) < 0
		       ? -1
		       : put(parcel, name, header.name_size, err);
}

static int put_chunks(struct parcel *parcel, int fd, struct error *err)
{
	uint32_t size;

	do {
		if (make_room(parcel, LEAST_READ_BYTES, err) < 0)
			return -1;
		uint8_t *chunk = parcel->buffer + parcel->end;
		ssize_t count = read(fd, chunk + sizeof(size), room_left(parcel) - sizeof(size));
		if (count < 0)
			return fail_errno(err, "cannot read %s", parcel->path);
		size = (uint32_t)count;
		if (parcel->observe)
			parcel->observe(parcel, chunk + sizeof(size), size);
		memcpy(chunk, &size, sizeof(size));
		parcel->end += sizeof(size) + size;
	} while (size);
	return 0;
}

/* An entry is AT in PARENT, and goes into the parcel as NAME. */
struct entry {
	int parent;
	const char *at, *name;
	unsigned depth;
	struct stat status;
};

static int pack_entry(struct parcel *parcel, struct entry *entry, struct error *err);

static int pack_file(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	/* It may have been swapped for a link or a FIFO since we looked. */
	AUTO_CLOSE int fd = openat(entry->parent, entry->at,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "cannot read %s", parcel->path);
	return put_header(parcel, PARCEL_FILE, entry->name, &entry->status, err) < 0
		       ? -1
		       : put_chunks(parcel, fd, err);
}

static int pack_link(struct parcel *parcel, struct entry *entry, struct error *err)
{
	char target[PATH_MAX];

	entry->status.st_size = readlinkat(entry->parent, entry->at, target, sizeof(target) - 1);
	if (entry->status.st_size < 0)
		return fail_errno(err, "cannot read the link %s", parcel->path);
	return put_header(parcel, PARCEL_LINK, entry->name, &entry->status, err) < 0
		       ? -1
		       : put(parcel, target, (size_t)entry->status.st_size, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_directory(struct parcel *parcel, const struct entry *entry, struct error *err)
{
	if (entry->depth == TREE_MAX_DEPTH)
		return fail(err, "directories nest more than %d deep, at %s", TREE_MAX_DEPTH,
			    parcel->path);
	AUTO_CLOSEDIR DIR *listing = tree_list(entry->parent, entry->at);
	if (!listing)
		return fail_errno(err, "cannot read %s", parcel->path);
	if (put_header(parcel, PARCEL_DIRECTORY, entry->name, &entry->status, err) < 0)
		return -1;
	for (const char *name; (name = tree_next(listing));) {
		struct entry child = { dirfd(listing), name, name, .depth = entry->depth + 1 };
		size_t mark = parcel_descend(parcel, name);

		if (pack_entry(parcel, &child, err) < 0)
			return -1;
		parcel_ascend(parcel, mark);
	}
	if (errno)
		return fail_errno(err, "cannot read %s", parcel->path);
	return put(parcel, &(struct parcel_header){ .kind = PARCEL_END },
		   sizeof(struct parcel_header), err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int pack_entry(struct parcel *parcel, struct entry *entry, struct error *err)
{
	/* What has gone since its directory was listed is no longer part of the tree. */
	if (fstatat(entry->parent, entry->at, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && entry->depth
			       ? 0
			       : fail_errno(err, "cannot read %s", parcel->path);
	if (S_ISREG(entry->status.st_mode))
		return pack_file(parcel, entry, err);
	if (S_ISDIR(entry->status.st_mode))
		return pack_directory(parcel, entry, err);
	if (S_ISLNK(entry->status.st_mode))
		return pack_link(parcel, entry, err);
	if (!entry->depth)
		return fail(err, "cannot copy %s, which is a device, FIFO or socket", parcel->path);
	parcel_leave_out(parcel);
	return put_header(parcel, PARCEL_OTHER, entry->name, &entry->status, err);
}

int parcel_pack(struct parcel *parcel, const char *path, struct error *err)
{
	struct entry top = { AT_FDCWD, path, "", .depth = 0 };

	parcel_descend(parcel, path);
	return pack_entry(parcel, &top, err) < 0 ? -1 : flush(parcel, err);
}
