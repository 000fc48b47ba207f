/*
 * The seal at the end of each record of an audit log, which binds the record to all before it:
 *
 *   {"time":...,"seq":7,"key":"HEX","hash":"HEX","signature":"HEX"}
 *   '------------ body ------------'
 *
 * The hash is SHA-256 of the previous hash, or of 32 zeros, and then the body. The signature is of
 * the hash, by the key that was named last. Each supervisor names its key in its first record.
 *
 * To check a signature takes fifty times as long as all else. So after each batch of records, the
 * next one has "signatures":"HEX" before its "seq". That is the SHA-256 of the batch's signatures,
 * for which the record's own signature then vouches. A batch begins at a record that has either
 * "key" or "signatures".
 */
#pragma once

#include "key.h"
#include "sha256.h"

#define SEAL_MAX_BYTES 384
#define SEAL_MAX_LINE_BYTES (32 * MIB)
#define SEAL_BATCH_RECORDS 256
#define SEAL_HEX_BYTES (2 * crypto_hash_sha256_BYTES + 1) /* of a hash or a key */

/* The number and the hash of a log's last record. Both are zero for an empty log. */
struct seal_head {
	uint64_t seq;
	uint8_t hash[crypto_hash_sha256_BYTES];
};

/* A writer's batch so far. It is zero before the writer's first record, which names the key. */
struct seal_batch {
	size_t count;
	struct sha256 signatures;
};

struct seal {
	size_t body_bytes;
	struct seal_head head;
	bool has_key, has_signatures;
	uint8_t key[crypto_sign_PUBLICKEYBYTES], signature[crypto_sign_BYTES];
	uint8_t signatures[SHA256_BYTES];
};

void seal_advance(struct seal_head *head, const char *body, size_t size);

/*
 * Seals LINE, which is SIZE bytes of an unclosed JSON object, followed by SEAL_MAX_BYTES of free
 * space. Returns its new size.
 */
size_t seal_append(struct seal_head *head, struct seal_batch *batch, const struct key *key,
		   char *line, size_t size);

/* LINE is given without its newline. Returns false if it has no seal. */
bool seal_parse(const char *line, size_t size, struct seal *seal);

/* Parses a hash or a key from hexadecimal as people paste it, with spaces or quotes. */
bool seal_parse_hex(const char *text, uint8_t bytes[crypto_hash_sha256_BYTES]);

static inline char *seal_format_hex(const uint8_t bytes[crypto_hash_sha256_BYTES],
				    char text[SEAL_HEX_BYTES])
{
	return sodium_bin2hex(text, SEAL_HEX_BYTES, bytes, crypto_hash_sha256_BYTES);
}
