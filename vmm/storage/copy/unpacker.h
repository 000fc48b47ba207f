/* The jailed process that unpacks what a guest sends. It may make files in one directory. */
#pragma once

#include "delivery.h"
#include "jail.h"

/* Comes with the parcel's stream and the directory. */
struct unpacker_order {
	bool strict;
	bool follows_link; /* a top that is a link is not made, and its target is reported */
	uint64_t limit_bytes, block_bytes;
	char source[512]; /* for errors */
	size_t exclude_count;
	char exclude[32 * KIB]; /* patterns, each with its NUL */
};

enum unpacker_verdict {
	/* Any number of these come first. The first four are answered with an errno, or 0. */
	UNPACKER_REMOVE,
	UNPACKER_LINK,
	UNPACKER_SHA1_INDEX, /* the file at the path is safe as Git's index */
	UNPACKER_SHA256_INDEX,
	UNPACKER_ENTRY_FAILED,
	UNPACKER_ENTRY_TOO_LARGE,
	/* The last is one of these. */
	UNPACKER_DONE,
	UNPACKER_FOUND_LINK,
	UNPACKER_FAILED,
	UNPACKER_REFUSED,   /* the parcel is malformed */
	UNPACKER_CUT_SHORT, /* the other end of the stream knows why */
	UNPACKER_TOO_LARGE,
	UNPACKER_CAUGHT, /* at a forbidden call */
};

struct unpacker_report {
	enum unpacker_verdict verdict;
	uint32_t is_tree; /* so if it is cut short or too large, what has been made is whole */
	struct parcel_tally tally;
	struct error err;
	char path[PATH_MAX], target[PATH_MAX];
};

/* PATTERNS are normalized. */
int unpacker_exclude(struct unpacker_order *order, const char *const *patterns, struct error *err);

struct unpacker_job {
	int stream;
	int cancel; /* ends it when it is readable */
	uint64_t deadline_ns;
	struct delivery *delivery;
};

/* Runs one to its end. Whatever comes of it, the process is gone when this returns. */
void unpacker_run(struct unpacker_order *order, const struct unpacker_job *job,
		  struct unpacker_report *report);

/* For the unpacker itself. It exits if this fails. */
void unpacker_enter_jail(const struct unpacker_order *order, int directory);
