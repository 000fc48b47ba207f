/* The SHA-256 of each file of a copy, for the sandbox's log. */
#pragma once

/* EVP would load a provider, which takes longer than most copies. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "parcel.h"
#include "supervisor_protocol.h"

/* The most zeros that are hashed for the holes of one copy. */
#define INVENTORY_MAX_HOLE_BYTES (4 * GIB)

/* It starts out as zero but for its first member, and is never freed. */
struct inventory {
	uint64_t
		hole_budget_bytes; /* a file whose holes pass what is left is hashed without them */

	SHA256_CTX file;
	bool is_in_file, skips_holes, has_skipped;
	bool is_short; /* of memory */
	uint64_t file_bytes, total_bytes;
	size_t count, capacity;
	uint8_t (*hashes)[SHA256_DIGEST_LENGTH];
	struct inodes *linked; /* the files that have more names, and need no second hash */
	const char *const *lines;
};

/* The next bytes of the FILE at PATH, with NULL for a hole; or with none, its end. */
void inventory_add(struct inventory *inventory, const char *path, const struct stat *file,
		   const void *data, size_t size);

/* All the files of a tree that is ours, whatever their modes. SOURCE is what to call it. */
int inventory_add_tree(struct inventory *inventory, int parent, const char *name,
		       const char *source, struct error *err);

/* Has it logged for COPY's task. A sandbox that has gone is no failure. */
int inventory_send(struct inventory *inventory, const struct copy_request *copy, uint64_t task,
		   struct error *err);

/* In place of that, or after it, for a copy that has not been wholly delivered. */
void inventory_send_failure(const struct copy_request *copy, uint64_t task, enum copy_cause cause,
			    const struct error *why);
