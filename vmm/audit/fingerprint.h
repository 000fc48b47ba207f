/*
 * The digests of the files that a guest boots from. Each is computed once, and kept in the state
 * directory for as long as its file has the same inode, size and times.
 */
#pragma once

#include "seal.h"

#define FINGERPRINT_BYTES (sizeof("sha256:") - 1 + SEAL_HEX_BYTES)

enum fingerprint_kind {
	FINGERPRINT_FILE,	/* "sha256:", as by sha256sum */
	FINGERPRINT_OUR_KERNEL, /* the same, for a file that kernel_digests.h may list */
	FINGERPRINT_DISK, /* "blocks:", as the store names an image's disk; holes cost nothing */
};

/*
 * Returns 1 with the digest of a regular file. Returns 0 if the digest is not cached and the file
 * holds more than BUDGET_BYTES. A computation that is interrupted resumes the next time.
 */
int fingerprint_take(int fd, enum fingerprint_kind kind, uint64_t budget_bytes,
		     char digest[FINGERPRINT_BYTES], struct error *err);
