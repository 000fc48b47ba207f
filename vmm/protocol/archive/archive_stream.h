/*
 * An archive is a file or a tree as a stream of bytes: what `vmm cp` sends, in either direction.
 * Its format is part of the agent's protocol, and has that version.
 *
 * It is one entry, which has no name. An entry is a header, a name, and then by its kind:
 *
 *   FILE       chunks, each a 32-bit size and that many bytes, up to an empty one
 *   LINK       its target
 *   DIRECTORY  entries, up to one of kind END
 *   OTHER      nothing; it stands for a device, FIFO or socket, which is left out
 *
 * An agent that has WIRE_KEEPS_HOLES also sends and takes:
 *
 *   SPARSE_FILE  as a FILE, but a chunk's size may be ARCHIVE_HOLE, which a 64-bit size follows, or
 *                ARCHIVE_UNREADABLE, which ends the file and takes it back
 *   HARD_LINK    the path from the top of an earlier file, which starts with a slash
 *
 * A name is one component, so no archive can even spell a place to write outside its top. Files
 * come in chunks because a log grows while it is read, and a file in /proc claims to be empty.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "failures.h"

#define ARCHIVE_COST_PER_ENTRY (4 * KIB) /* against a limit, so that empty files are not free */

/* How much an unpacker reads past, of what it cannot deliver, before it gives up on the rest. */
#define ARCHIVE_MAX_SKIPPED_BYTES (64 * GIB)

#define ARCHIVE_HOLE UINT32_MAX
#define ARCHIVE_UNREADABLE (UINT32_MAX - 1)

enum archive_kind {
	ARCHIVE_END,
	ARCHIVE_FILE,
	ARCHIVE_DIRECTORY,
	ARCHIVE_LINK,
	ARCHIVE_OTHER,
	ARCHIVE_SPARSE_FILE,
	ARCHIVE_HARD_LINK,
};

/* Little-endian. */
struct archive_header {
	uint16_t kind, name_size;
	uint32_t mode;
	uint64_t size; /* of a link's target; for a file, what its chunks are expected to hold */
	int64_t accessed_s, modified_s;
	uint32_t accessed_ns, modified_ns;
};

struct archive_tally {
	uint64_t left_out;
	char first_left_out[256];
};

/*
 * What the unpacker of a hostile archive asks of its parent, since its jail lets it neither remove,
 * link nor seek. The paths are from the top. Those that return -1 leave an errno.
 */
struct archive_parent {
	int (*remove)(const char *path);
	int (*select)(const char *path); /* Chooses the file that the next two act on. */
	int (*link)(const char *path);
	int (*write)(uint64_t offset, const uint8_t *data, size_t size);
	uint64_t (*hole_bytes)(void); /* A hole saves whole blocks of this size, or nothing if 0. */
	void (*report_failure)(const struct error *why, bool is_over_limit);
};

/* One end of an archive's stream. It is large, and must start out zeroed. */
struct archive_stream {
	int fd;
	const char *const *exclude; /* normalized patterns */
	bool broken;		    /* the stream itself failed: the other end knows why */
	struct archive_tally tally;
	struct failures failures; /* the entries that were passed over, unless there is a parent */

	/* For packing. If `observe` is set, it gets each file's bytes, as inventory_add() does. */
	void (*observe)(const struct archive_stream *archive, const struct stat *file,
			const void *data, size_t size);
	bool is_plain;	       /* the other end knows neither holes nor hard links */
	size_t pipe_bytes;     /* its capacity, when last seen */
	struct inodes *linked; /* the first path of each file that has more names */

	/* For unpacking. With a parent there is a limit, no set-id bit, and nothing is replaced. */
	const struct archive_parent *parent;
	mode_t umask;
	bool refused;	   /* the fault is the archive's */
	bool is_too_large; /* it was given up for that, and what has been made is whole */
	uint64_t limit_bytes, spent_bytes, skipped_bytes;
	int top; /* the top directory, once it is open */

	char path[2 * PATH_MAX]; /* of the entry at hand, at the source */
	size_t top_length;	 /* of the part of that which leads to the top */
	size_t start, end;
	uint8_t buffer[MIB];
};

/* Each walk that follows goes on past an entry that fails, unless that is the top. */

/* A symbolic link at PATH is sent as a link, unless PATH ends with a slash. */
int archive_pack(struct archive_stream *archive, const char *path, struct error *err);

/* The kind of the top entry, before it is unpacked; or -1. */
int archive_peek(struct archive_stream *archive, struct error *err);

/* In place of unpacking a top entry that is a link. */
int archive_take_link(struct archive_stream *archive, char target[PATH_MAX], struct error *err);

/*
 * Makes the top entry NAME in DIRECTORY. If NAME is ".", DIRECTORY takes the top's contents.
 * Allocates nothing, so that it can run in a jail.
 */
int archive_unpack(struct archive_stream *archive, int directory, const char *name,
		   struct error *err);

struct archive_place {
	int directory;
	char name[NAME_MAX + 1];
	bool needs_directory; /* the paths were written as only a directory's can be */
};

/* Where the copy of SOURCE goes, by the rules of `docker cp`. SOURCE need not exist here. */
int archive_locate(const char *source, const char *destination, struct archive_place *place,
		   struct error *err);

/* Likewise for a copy out of a guest, which may have made DESTINATION a link by an earlier one. */
int archive_locate_safely(const char *source, const char *destination, struct archive_place *place,
			  struct error *err);

/* SOURCE is what to call the top. An unpacker's caller gives it first. */
void archive_name_top(struct archive_stream *archive, const char *source);

/* For the two walks. The first returns what the second needs to undo it. */
size_t archive_descend(struct archive_stream *archive, const char *name);
void archive_ascend(struct archive_stream *archive, size_t mark);
void archive_leave_out(struct archive_stream *archive);

/* The path of the entry at hand from the top, as "/a/b". NULL if it is too long for the kernel. */
const char *archive_inner_path(const struct archive_stream *archive);

bool archive_is_excluded(const struct archive_stream *archive);

/* Whether NAME can be the name of an entry in a directory. */
bool archive_is_component(const char *name);
