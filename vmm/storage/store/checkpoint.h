/*
 * A checkpoint is all that is saved of a sandbox except its layers: a manifest and, if it was
 * running, the machine's state and the saved task state.
 */
#pragma once

#include <sys/uio.h>

#include "chunks.h"
#include "record.h"

#define CHECKPOINT_FILE "checkpoint"
#define CHECKPOINT_STAMP_BYTES 48

struct checkpoint {
	/* The manifest is these, as fields.h writes them, and then the record. */
	uint64_t layout, created_at_ms, disk_only;
	/* The record's values may be meant for the next boot. */
	uint64_t cpus, memory_bytes, disk_bytes, mac;
	uint64_t unflushed;    /* The guest did not flush its files, so the disk may lack some. */
	const char *log_head;  /* The hash of the log's record that announced the save. */
	const char *authority; /* The certificate authority that the guest trusts, with its key. */
	const char *const
		*stamps; /* of the guest's disks, in no order, and their digests (content.h) */
	const char *const *digests; /* Between hosts, these replace the stamps. */
	/* A disk-only record drops these, and a diff needs them. */
	const char *const *volumes, *const *disks;
	struct record record;

	struct iovec machine;	  /* only a monitor reads it */
	struct iovec saved_tasks; /* only a session parses it */
	char *text;
};

#define AUTO_FREE_CHECKPOINT __attribute__((cleanup(checkpoint_free)))

/* The errors of the next four functions are worded as in chunks.h. */

/* The state is all that follows the manifest. A disk-only checkpoint has none. */
int checkpoint_write_manifest(const struct checkpoint *checkpoint, struct chunks *chunks,
			      struct error *err);
int checkpoint_write_state(const struct checkpoint *checkpoint, struct chunks *chunks,
			   struct error *err);

/* CHECKPOINT is zero. checkpoint_free() must follow, even on failure. */
int checkpoint_read_manifest(struct checkpoint *checkpoint, struct chunks *chunks,
			     struct error *err);
int checkpoint_read_state(struct checkpoint *checkpoint, struct chunks *chunks, struct error *err);

/* These write a manifest's text as fields_write() does, and parse it, taking over MANIFEST. */
int checkpoint_format_manifest(const struct checkpoint *checkpoint, char **text, size_t *size,
			       struct error *err);
int checkpoint_parse_manifest(struct checkpoint *checkpoint, struct iovec manifest,
			      struct error *err);

/* Replaces the directory's checkpoint atomically. */
int checkpoint_save(int directory, const struct checkpoint *checkpoint, bool is_durable,
		    struct error *err);

/* Reads the directory's checkpoint: its manifest, and its state too if IS_WHOLE. */
int checkpoint_load(int directory, struct checkpoint *checkpoint, bool is_whole, struct error *err);

/* Whether the guest that is saved in DIRECTORY may have held writes for its disks. */
bool checkpoint_is_unflushed(int directory);

void checkpoint_free(struct checkpoint *checkpoint);

/* A file's size and time, which tell whether it has changed if its digest is not known. */
void checkpoint_stamp(int fd, char stamp[CHECKPOINT_STAMP_BYTES]);
bool checkpoint_has_stamp_of(const struct checkpoint *checkpoint, int fd);
