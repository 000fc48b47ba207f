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

/* Each entry counts this much, so that empty files are not free. */
#define ARCHIVE_COST_PER_ENTRY (4 * KIB)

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
	/* A link's target size, or the bytes that a file's chunks are expected to hold. */
	uint64_t size;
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
	bool broken;		    /* The stream itself has failed, and the other end knows why. */
	struct archive_tally tally;
	struct failures failures; /* The skipped entries, unless there is a parent. */

	/* For packing. If `observe` is set, it gets each file's bytes, as inventory_add() does. */
	void (*observe)(const struct archive_stream *archive, const struct stat *file,
			const void *data, size_t size);
	bool is_plain;	       /* The other end knows neither holes nor hard links. */
	size_t pipe_bytes;     /* The pipe's capacity when it was last seen. */
	struct inodes *linked; /* The first path of each file that has several names. */

	/*
	 * For unpacking. If there is a parent, the archive is hostile: the limit applies, no set-id
	 * bit is kept, and no entry is replaced.
	 */
	const struct archive_parent *parent;
	mode_t umask;
	bool refused;	   /* The archive is malformed. */
	bool is_too_large; /* It has passed the limit. The files so far are whole. */
	uint64_t limit_bytes, spent_bytes, skipped_bytes;
	int top; /* the top directory, once it is open */

	char path[2 * PATH_MAX]; /* The current entry's path at the source. */
	size_t top_length;	 /* The length of the top's part of that path. */
	size_t start, end;
	uint8_t buffer[MIB];
};

/* Packing and unpacking go on past an entry that fails, unless that is the top. */

/* A symbolic link at PATH is sent as a link, unless PATH ends with a slash. */
int archive_pack(struct archive_stream *archive, const char *path, struct error *err);

/* The kind of the top entry, before it is unpacked; or -1. */
int archive_peek(struct archive_stream *archive, struct error *err);

/* Reads a top entry that is a link, in place of unpacking it. */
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
	bool needs_directory; /* The paths are spelled in a way that only fits a directory. */
};

/* Where the copy of SOURCE goes, by the rules of `docker cp`. SOURCE need not exist here. */
int archive_locate(const char *source, const char *destination, struct archive_place *place,
		   struct error *err);

/*
 * The same for a copy out of a guest. It refuses a DESTINATION that is a link, since an earlier
 * copy may have made that.
 */
int archive_locate_safely(const char *source, const char *destination, struct archive_place *place,
			  struct error *err);

/* SOURCE is what to call the top. An unpacker's caller gives it first. */
void archive_name_top(struct archive_stream *archive, const char *source);

/* These keep `path` up to date. The first returns what the second needs to undo it. */
size_t archive_descend(struct archive_stream *archive, const char *name);
void archive_ascend(struct archive_stream *archive, size_t mark);
void archive_leave_out(struct archive_stream *archive);

/* The path of the entry at hand from the top, as "/a/b". NULL if it is too long for the kernel. */
const char *archive_inner_path(const struct archive_stream *archive);

bool archive_is_excluded(const struct archive_stream *archive);

/* Whether NAME can be the name of an entry in a directory. */
bool archive_is_component(const char *name);
