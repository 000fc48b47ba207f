/* The SHA-256 of each file of a copy, for the sandbox's log. */
#pragma once

/* EVP would load a provider, which takes longer than most copies. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "parcel.h"
#include "supervisor_protocol.h"

/* It starts out as zero, and is never freed. */
struct inventory {
	SHA256_CTX file;
	bool is_in_file, is_short; /* of memory */
	uint64_t file_bytes, total_bytes;
	size_t count, capacity;
	uint8_t (*hashes)[SHA256_DIGEST_LENGTH];
	const char *const *lines;
};

/* The next bytes of the file at PATH, or with none, its end. */
void inventory_add(struct inventory *inventory, const char *path, const void *data, size_t size);

/* All the files of a tree that is ours, whatever their modes. SOURCE is what to call it. */
int inventory_add_tree(struct inventory *inventory, int parent, const char *name,
		       const char *source, struct error *err);

/* Has it logged for COPY's task. A sandbox that has gone, or is too old, is no failure. */
int inventory_send(struct inventory *inventory, const struct request *copy, uint64_t task,
		   struct error *err);

/* In place of that, or after it, for a copy that has not been delivered. */
void inventory_send_failure(const struct request *copy, uint64_t task, enum copy_cause cause,
			    const struct error *why);
