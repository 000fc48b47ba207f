/* The messages between vmm-diff and the jailed vmm-compare, which serves one comparison. */
#pragma once

#include "fields.h"
#include "jail.h"
#include "view.h"
#include "vmm.h"

enum side_index {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

/* One more format beside enum vmm_diff_format: an archive of all added and modified files. */
#define COMPARER_EXPORT (VMM_DIFF_JSON_PATCH + 1)

#define COMPARER_MAX_WARNINGS 20 /* So few can never fill the socket. */

struct comparer_options {
	uint64_t format, limit_bytes, verbatim;
	const char *const *paths, *const *exclude;
	/* The mount points of what is not on the root's disk. */
	const char *const *volumes, *const *writable_volumes, *const *memory_mounts;
	/* The rest lets the comparer recognize the files that the agent has written. */
	/*
	 * The agent creates this working directory, and those of the volumes, with their parents.
	 */
	const char *directory;
	const char *hostname, *machine_id;
	uint64_t has_gateway;
};

extern const struct field comparer_options_fields[];

/*
 * The configuration comes with these descriptors: a file with the options, as fields.h writes them;
 * each side's image and layers; and for an export, its stream.
 */
#define COMPARER_MAX_FDS (2 + SIDE_COUNT * (1 + VIEW_MAX_LAYERS))

struct comparer_config {
	bool strict;
	uint64_t sizes[SIDE_COUNT];
	unsigned layer_counts[SIDE_COUNT];
	bool shares_image;
	/* This many of the lowest layers are the same files on both sides. */
	unsigned shared_layers;
};

struct comparer_summary {
	uint64_t is_ext4;
	uint64_t changed_blocks, unowned_blocks; /* Each may be COMPARER_UNCOUNTED. */
};

#define COMPARER_UNCOUNTED UINT64_MAX

enum comparer_message_kind {
	COMPARER_PIECE, /* A part of the text for one change. */
	COMPARER_LAST_PIECE,
	COMPARER_WARNING,
	COMPARER_GAP, /* A warning that changes may be missing. */
	COMPARER_DONE,
	COMPARER_BAD_PATH, /* Why one of the `paths` cannot be compared. */
};

/* A message is sent only as far as it is filled. */
struct comparer_message {
	uint64_t kind;
	union {
		struct comparer_summary summary;
		char text[32 * KIB];
	};
};
