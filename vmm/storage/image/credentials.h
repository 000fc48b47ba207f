/*
 * Finds the credentials that `docker login` has stored for a registry, in config.json or with a
 * credential helper.
 */
#pragma once

#include <limits.h>

#include "error.h"

/* Any of them may be NULL. They are never freed. */
struct credentials {
	const char *basic;	   /* USER:PASSWORD, in base64 */
	const char *refresh_token; /* to be exchanged for a token */
	const char *token;
	char file[PATH_MAX]; /* where they were looked for */
};

/* REGISTRY is HOST[:PORT]. Having no credentials is no error. A helper has TIMEOUT_MS to answer. */
int credentials_find(const char *registry, uint64_t timeout_ms, struct credentials *credentials,
		     struct error *err);
