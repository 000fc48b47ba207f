/*
 * The files that a saved sandbox needs and does not hold: its root's image, its other disks, and a
 * kernel or an initrd of the user's. On one host content.h tells whether they have changed.
 * Between hosts they are read whole, so a snapshot from a stranger cannot read a file by naming it.
 */
#pragma once

#include "checkpoint.h"
#include "content.h"
#include "draft.h"
#include "layout.h"

struct bases {
	bool is_temporary; /* What is saved is used at once and not kept, so it needs no digests. */
	size_t count;
	struct base {
		int fd; /* the first is the root's */
		enum {
			BASE_IMAGE, /* whose name is its digest */
			BASE_DISK,
			BASE_WRITTEN_DISK,
			BASE_BOOT_FILE
		} kind;
		const char *option; /* as the record has a disk or a volume; "" for the root */
		char title[256];
		char digest[FINGERPRINT_BYTES]; /* once it has been stamped, if it has one */
		char *digest_stamp;
		char mark[BLOCKS_DIGEST_BYTES];
	} items[LAYOUT_MAX_DISKS + 2];
	const char *marks[2 * (LAYOUT_MAX_DISKS + 2) + 1];
};

/* Opens them for good, and checks that they have not changed. DIRECTORY holds the layers. */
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

/* The root is to be found at ROOTFS, unless that is NULL. */
int bases_move_root(struct checkpoint *checkpoint, const char *rootfs, struct error *err);
