/* The Ed25519 key of a state directory. */
#pragma once

#include <sodium.h>

#include "error.h"

struct key {
	uint8_t seed[crypto_sign_SEEDBYTES], public[crypto_sign_PUBLICKEYBYTES];
};

/*
 * It is made if it is missing and MAY_MAKE. It stays for good, in a page that neither a child nor a
 * core dump gets. NULL on failure.
 */
const struct key *key_load(bool may_make, struct error *err);
