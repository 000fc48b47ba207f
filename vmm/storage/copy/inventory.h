/* Hashes each file of a copy with SHA-256, for the sandbox's log. */
#pragma once

/* EVP would load a provider, which takes longer than most copies. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <sys/stat.h>

#include "error.h"

#define INVENTORY_MAX_HOLE_BYTES \
	(4 * GIB) /* The most zeros that are hashed for one copy's holes. */
#define INVENTORY_PATH_BYTES 512
#define INVENTORY_HEX_BYTES (2 * SHA256_DIGEST_LENGTH + 1)

struct inventory_file {
	struct inventory_digest {
		uint8_t hash[SHA256_DIGEST_LENGTH];
		uint64_t size;
		uint64_t lacks_holes; /* The hash is of the data alone. */
	} digest;
	char path[INVENTORY_PATH_BYTES];
};

struct inventory_summary {
	uint64_t files, bytes;
	uint8_t hash[SHA256_DIGEST_LENGTH];
};

struct inventory {
	/* A file whose holes exceed what is left of this is hashed without them. */
	uint64_t hole_budget_bytes;
	/* It gets each of the first files, as many as the log lists. */
	void (*list_file)(const struct inventory_file *file);

	/* The rest starts as zero. */
	SHA256_CTX file;
	bool is_in_file, skips_holes, has_skipped;
	bool is_out_of_memory;
	uint64_t file_bytes, total_bytes;
	size_t count, capacity;
	uint8_t (*hashes)[SHA256_DIGEST_LENGTH];
	struct inodes *linked; /* The digests of the files that have several names. */
};

/* Adds the next bytes of the FILE at PATH, with NULL for a hole. A SIZE of 0 ends the file. */
void inventory_add(struct inventory *inventory, const char *path, const struct stat *file,
		   const void *data, size_t size);

/* Also frees the inventory. */
int inventory_sum_up(struct inventory *inventory, struct inventory_summary *summary,
		     struct error *err);

/* Returns TEXT. */
char *inventory_to_hex(const uint8_t *hash, char text[INVENTORY_HEX_BYTES]);
