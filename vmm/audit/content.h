/*
 * Whether a root or another disk still holds the bytes that a sandbox or a snapshot was made on.
 *
 * The digest decides. Size and modification time stand in where none was recorded: for a device,
 * for a disk that the guest writes, and in what was stored before digests were.
 *
 * The text of each error is to follow the name of the file.
 */
#pragma once

#include "checkpoint.h"
#include "fingerprint.h"

/* That of a device is empty. */
int content_take_digest(int fd, char digest[FINGERPRINT_BYTES], struct error *err);

/* A new entry for a checkpoint's stamps, or NULL. OPTION is as for content_check_disk(), or "". */
char *content_make_stamp(const char *digest, const char *option);

/* The digest of its --rootfs that RECORD or else SAVED has, or "". SAVED may be NULL. */
void content_find_root_digest(const struct record *record, const struct checkpoint *saved,
			      char digest[FINGERPRINT_BYTES]);

/* DIRECTORY holds the layers that RECORD names. SAVED may be NULL. */
int content_check_root(int fd, const struct record *record, const struct checkpoint *saved,
		       int directory, struct error *err);

/* OPTION is the --disk or --volume, as the record has it. */
int content_check_disk(int fd, const char *option, const struct checkpoint *saved,
		       struct error *err);
