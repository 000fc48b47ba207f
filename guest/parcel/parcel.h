/*
 * A parcel is a file or a tree as a stream of bytes: what `vmm cp` sends, in either direction. Its
 * format is part of the agent's protocol, and has that version.
 *
 * It is one entry, which has no name. An entry is a header, a name, and then by its kind:
 *
 *   FILE       chunks, each a 32-bit size and that many bytes, up to an empty one
 *   LINK       its target
 *   DIRECTORY  entries, up to one of kind END
 *   OTHER      nothing; it stands for a device, FIFO or socket, which is left out
 *
 * A name is one component, so no parcel can even spell a place outside its top. Files come in
 * chunks because a log grows while it is read, and a file in /proc claims to be empty.
 */
#pragma once

#include <limits.h>

#include "error.h"

#define PARCEL_ENTRY_COST (4 * KIB) /* against a limit, so that empty files are not free */

enum parcel_kind {
	PARCEL_END,
	PARCEL_FILE,
	PARCEL_DIRECTORY,
	PARCEL_LINK,
	PARCEL_OTHER,
};

/* Little-endian. */
struct parcel_header {
	uint16_t kind, name_size;
	uint32_t mode;
	uint64_t size; /* of a link's target; for a file, what is expected */
	int64_t accessed_s, modified_s;
	uint32_t accessed_ns, modified_ns;
};

struct parcel_tally {
	uint64_t left_out;
	char first_left_out[256];
};

/* One end of a parcel's stream. It is large, and must start out zeroed. */
struct parcel {
	int fd;
	bool broken; /* the stream itself failed: the other end knows why */
	struct parcel_tally tally;

	/* For packing. */
	size_t pipe_bytes; /* its capacity, when last seen */
	/* If it is set, it hears each file's bytes, and then of none. */
	void (*observe)(const struct parcel *parcel, const void *data, size_t size);

	/* For unpacking. */
	bool hostile;	   /* there is a limit, no set-id bit is kept, and nothing is replaced */
	bool refused;	   /* the fault is the parcel's */
	bool is_too_large; /* and that is why */
	uint64_t limit_bytes, spent_bytes;

	char path[512]; /* of the entry at hand, for errors */
	size_t start, end;
	uint8_t buffer[MIB];
};

/* A symbolic link at PATH is sent as a link, unless PATH ends with a slash. */
int parcel_pack(struct parcel *parcel, const char *path, struct error *err);

/* The kind of the top entry, before it is unpacked; or -1. */
int parcel_peek(struct parcel *parcel, struct error *err);

/*
 * Makes the top entry NAME in DIRECTORY. If NAME is ".", DIRECTORY takes the top's contents.
 * Allocates nothing, so that it can run in a jail.
 */
int parcel_unpack(struct parcel *parcel, int directory, const char *name, struct error *err);

struct parcel_place {
	int directory;
	char name[NAME_MAX + 1];
	bool needs_directory; /* the paths were written as only a directory's can be */
};

/* Where the copy of SOURCE goes, by the rules of `docker cp`. SOURCE need not exist here. */
int parcel_locate(const char *source, const char *destination, struct parcel_place *place,
		  struct error *err);

/* Likewise for a copy out of a guest, which may have made DESTINATION a link by an earlier one. */
int parcel_locate_safely(const char *source, const char *destination, struct parcel_place *place,
			 struct error *err);

/* For the two walks. The first returns what the second needs to undo it. */
size_t parcel_descend(struct parcel *parcel, const char *name);
void parcel_ascend(struct parcel *parcel, size_t mark);
void parcel_leave_out(struct parcel *parcel);
