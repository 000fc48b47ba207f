/*
 * The list of our own kernels' digests, which is made by the build and installed with the helpers.
 * It spares the first run in a state directory the hashing of its kernel.
 *
 * A kernel is looked up by a checksum of all its bytes, so one that has been replaced or damaged is
 * not found, and one that has been copied is. The checksum, XXH3, is fast because it does not
 * resist forgery. So the list is only for kernels that were installed beside it: whoever can write
 * those can also write the supervisor.
 */
#pragma once

#include <stdbool.h>

#include "sha256.h"

/* The list is a file of these. */
struct kernel_digest {
	uint8_t hash[SHA256_BYTES];
	uint8_t check[SHA256_BYTES]; /* The SHA-256 of the kernel's checksum and of `hash`. */
};

/* Makes the list's entry for a kernel. Fails with errno set. */
int kernel_digests_compute(int kernel, struct kernel_digest *entry);

/* Returns whether the list has the kernel, and then gives its SHA-256. */
bool kernel_digests_find(int kernel, uint8_t hash[SHA256_BYTES]);
