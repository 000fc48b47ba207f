/*
 * SHA-256 for the log. OpenSSL's uses the CPU's SHA instructions, and libsodium's does not. These
 * low-level calls link none of the rest of OpenSSL, which the core alone must build without.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SHA256_BYTES 32

#ifdef VMM_CORE_ONLY
#include <sodium.h>

#define SHA256_LIBRARY 's'
#define SHA256_STATE crypto_hash_sha256_state
#define SHA256_BEGIN(state) crypto_hash_sha256_init(state)
#define SHA256_ADD(state, data, size) crypto_hash_sha256_update(state, data, size)
#define SHA256_END(state, hash) crypto_hash_sha256_final(state, hash)
#else
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#define SHA256_LIBRARY 'o'
#define SHA256_STATE SHA256_CTX
#define SHA256_BEGIN(state) SHA256_Init(state)
#define SHA256_ADD(state, data, size) SHA256_Update(state, data, size)
#define SHA256_END(state, hash) SHA256_Final(hash, state)
#endif

/* It holds no pointer, so it may be stored for a program that has the same SHA256_LIBRARY. */
struct sha256 {
	SHA256_STATE state;
};

static inline void sha256_begin(struct sha256 *sha256)
{
	SHA256_BEGIN(&sha256->state);
}

static inline void sha256_add(struct sha256 *sha256, const void *data, size_t size)
{
	SHA256_ADD(&sha256->state, data, size);
}

static inline void sha256_end(struct sha256 *sha256, uint8_t hash[SHA256_BYTES])
{
	SHA256_END(&sha256->state, hash);
}

static inline void sha256_of(const void *data, size_t size, uint8_t hash[SHA256_BYTES])
{
	struct sha256 sha256;

	sha256_begin(&sha256);
	sha256_add(&sha256, data, size);
	sha256_end(&sha256, hash);
}
