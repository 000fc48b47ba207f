/*
 * The end of each record of a log, which binds it to all before it:
 *
 *   {"time":...,"seq":7,"key":"HEX","hash":"HEX","signature":"HEX"}
 *   '------------ body ------------'
 *
 * The hash is SHA-256 of the last hash, or 32 zeros, and the body. The signature is of the hash, by
 * the latest key; each supervisor names its key once.
 */
#pragma once

#include "key.h"

#define SEAL_MAX_BYTES 384
#define SEAL_MAX_LINE_BYTES (32 * MIB)
#define SEAL_HEX_BYTES (2 * crypto_hash_sha256_BYTES + 1) /* of a hash or a key */

/* How far a log has come. It is zero for an empty one. */
struct seal_head {
	uint64_t seq;
	uint8_t hash[crypto_hash_sha256_BYTES];
};

struct seal {
	size_t body_bytes;
	struct seal_head head;
	bool has_key;
	uint8_t key[crypto_sign_PUBLICKEYBYTES], signature[crypto_sign_BYTES];
};

void seal_advance(struct seal_head *head, const char *body, size_t size);

/* LINE is SIZE bytes of an open object, with room for SEAL_MAX_BYTES. Returns its new size. */
size_t seal_append(struct seal_head *head, const struct key *key, bool names_key, char *line,
		   size_t size);

/* LINE has no newline. False if it has no seal. */
bool seal_parse(const char *line, size_t size, struct seal *seal);

/* The bytes of a hash or a key, from hexadecimal as people paste it. */
bool seal_parse_hex(const char *text, uint8_t bytes[crypto_hash_sha256_BYTES]);

static inline char *seal_format_hex(const uint8_t bytes[crypto_hash_sha256_BYTES],
				    char text[SEAL_HEX_BYTES])
{
	return sodium_bin2hex(text, SEAL_HEX_BYTES, bytes, crypto_hash_sha256_BYTES);
}
