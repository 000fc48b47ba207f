/* The messages between vmm-diff and the jailed vmm-compare, which gets one order. */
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

/* In place of an enum vmm_diff_format: an archive of what has been added or modified. */
#define COMPARER_EXPORT (VMM_DIFF_JSON_PATCH + 1)

#define COMPARER_MAX_WARNINGS 20 /* so few that they never fill the socket */

struct comparer_options {
	uint64_t format, limit_bytes, verbatim;
	const char *const *paths, *const *exclude;
	/* The mount points of what is not on the root's disk. */
	const char *const *volumes, *const *writable_volumes, *const *memory_mounts;
	/* What the agent would have written for this sandbox. */
	const char *directory; /* to work in. It and the volumes' are made with their parents */
	const char *hostname, *machine_id;
	uint64_t has_gateway;
};

extern const struct field comparer_options_fields[];

/*
 * Comes with a file that holds the options, as fields.h writes them; each side's image and layers;
 * and for an export, its stream.
 */
#define COMPARER_MAX_FDS (2 + SIDE_COUNT * (1 + VIEW_MAX_LAYERS))

struct comparer_config {
	bool strict;
	uint64_t sizes[SIDE_COUNT];
	unsigned layer_counts[SIDE_COUNT];
	bool shares_image;
	unsigned shared_layers; /* the lowest so many are the same files on both sides */
};

struct comparer_summary {
	uint64_t is_ext4;
	uint64_t changed_blocks, unowned_blocks; /* or COMPARER_UNCOUNTED */
};

#define COMPARER_UNCOUNTED UINT64_MAX

enum comparer_message_kind {
	COMPARER_PIECE, /* of the output for one change */
	COMPARER_LAST_PIECE,
	COMPARER_WARNING,
	COMPARER_GAP, /* a warning that changes may be missing */
	COMPARER_DONE,
	COMPARER_BAD_PATH, /* why the diff can say nothing of one of the `paths` */
};

/* Sent only as far as it is filled. */
struct comparer_message {
	uint64_t kind;
	union {
		struct comparer_summary summary;
		char text[32 * KIB];
	};
};
