/* The Ed25519 key that signs the audit logs of a state directory. */
#pragma once

#include <sodium.h>

#include "error.h"

struct key {
	uint8_t seed[crypto_sign_SEEDBYTES], public[crypto_sign_PUBLICKEYBYTES];
};

/*
 * Loads the key, and first makes it if it is missing and MAY_MAKE. It is never freed, and is in a
 * page that neither a child nor a core dump gets. Returns NULL on failure.
 */
const struct key *key_load(bool may_make, struct error *err);
