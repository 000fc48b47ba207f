/*
 * A base is a file that a saved sandbox needs and does not contain: its root's image, its other
 * disks, and the user's own kernel or initrd. On one host, content.h tells whether a base has
 * changed. Between hosts, each is compared by a digest of all its bytes, so a stranger's snapshot
 * cannot get to read a file just by naming it.
 */
#pragma once

#include "checkpoint.h"
#include "content.h"
#include "draft.h"
#include "layout.h"

struct bases {
	bool is_temporary; /* The save is used at once and not kept, so it needs no digests. */
	size_t count;
	struct base {
		int fd; /* The first base is the root's. */
		enum {
			BASE_IMAGE, /* An image's name is its digest. */
			BASE_DISK,
			BASE_WRITTEN_DISK,
			BASE_BOOT_FILE
		} kind;
		/* The disk or volume as the record spells it, or "" for the root. */
		const char *option;
		char title[256];
		/* bases_stamp() sets this, for a base that has a digest. */
		char digest[FINGERPRINT_BYTES];
		char *digest_stamp;
		char mark[BLOCKS_DIGEST_BYTES];
	} items[LAYOUT_MAX_DISKS + 2];
	const char *marks[2 * (LAYOUT_MAX_DISKS + 2) + 1];
};

/*
 * Opens the bases, which stay open, and checks that none has changed. DIRECTORY holds the layers.
 */
int bases_open(struct bases *bases, const struct checkpoint *checkpoint, int directory,
	       struct error *err);

/*
 * Each returns a list for a checkpoint, or NULL. It lasts until the next call. The first fails if
 * the bytes of a file are not what they were at the call before.
 */
const char *const *bases_stamp(struct bases *bases, struct error *err);
const char *const *bases_digest(struct bases *bases, const struct record *record,
				struct error *err);

/* For a checkpoint from another host: opens them, and checks their digests. */
int bases_accept(struct bases *bases, const struct checkpoint *checkpoint, struct error *err);

struct backing bases_disk(const struct bases *bases, const struct checkpoint *checkpoint,
			  int directory);

static inline struct backing bases_memory(const struct checkpoint *checkpoint, int directory)
{
	return (struct backing){ directory, -1, checkpoint->memory_bytes };
}

/* Sets the root's path to ROOTFS, unless that is NULL. */
int bases_move_root(struct checkpoint *checkpoint, const char *rootfs, struct error *err);
