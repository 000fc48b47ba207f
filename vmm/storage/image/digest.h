/* Digests as OCI writes them: "sha256:" or "sha512:", and then lowercase hexadecimal. */
#pragma once

#include "error.h"

#define DIGEST_BYTES (sizeof("sha512:") + 128)
#define DIGEST_DEFAULT "sha256:"

struct hash {
	struct evp_md_ctx_st *context;
	const char *prefix;
};

#define AUTO_FREE_HASH __attribute__((cleanup(hash_free)))

int digest_check_form(const char *digest, struct error *err);

int digest_check(const char *expected, const char *found, struct error *err);

/* Uses the same algorithm as LIKE, which is a digest or its prefix. */
int hash_begin(struct hash *hash, const char *like, struct error *err);
void hash_add(struct hash *hash, const void *data, size_t size);

/* Also frees the hash. */
void hash_end(struct hash *hash, char digest[DIGEST_BYTES]);

/* HASH may be zeroed. */
void hash_free(struct hash *hash);
