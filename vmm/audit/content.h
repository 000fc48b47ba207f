/*
 * Checks that a root or another disk still holds the bytes that a sandbox or a snapshot was made
 * on.
 *
 * The digest decides. Size and modification time are used where no digest was recorded: for a
 * device, for a disk that the guest writes, and in what release cfb1967 stored.
 *
 * The caller puts the name of the file in front of each error.
 */
#pragma once

#include "checkpoint.h"
#include "fingerprint.h"

/* The digest of a block device is the empty string. */
int content_take_digest(int fd, char digest[FINGERPRINT_BYTES], struct error *err);

/*
 * Returns a new entry for a checkpoint's stamps, or NULL. OPTION is as for content_check_disk(), or
 * "" for the root.
 */
char *content_make_stamp(const char *digest, const char *option);

/* DIRECTORY holds the layers that RECORD names. SAVED may be NULL. */
int content_check_root(int fd, const struct record *record, const struct checkpoint *saved,
		       int directory, struct error *err);

/* OPTION is the --disk or --volume, as the record has it. */
int content_check_disk(int fd, const char *option, const struct checkpoint *saved,
		       struct error *err);
