/* The API key, and the tokens that are derived from it. All are compared in constant time. */
#pragma once

#include "server.h"

#define AUTH_TOKEN_BYTES 96

/* Reads the key from its file, which is made if it is missing, or else from the environment. */
int auth_read_key(struct server *server, struct error *err);

/* TEXT may be NULL, or start with "Bearer ". */
bool auth_is_key(const struct server *server, const char *text);

enum auth_purpose {
	AUTH_ACCESS,  /* for a sandbox's processes, files and ports */
	AUTH_TRAFFIC, /* for its ports only */
	AUTH_REPORT,
};

/*
 * A token is its CLAIM and a MAC, so it can be checked even after its sandbox has gone. For a
 * report, the claim is the expiry time. Otherwise it is the sandbox's id, which a later sandbox of
 * the same name does not share.
 */
void auth_make_token(const struct server *server, enum auth_purpose purpose, const char *name,
		     const char *claim, char token[AUTH_TOKEN_BYTES]);

/* TOKEN may be NULL. If it is good, CLAIM gets its claim. */
bool auth_check_token(const struct server *server, enum auth_purpose purpose, const char *name,
		      const char *token, char claim[AUTH_TOKEN_BYTES]);

/* Whether the URL is one that the SDK has signed for a file in this sandbox. */
bool auth_is_signed(const struct server *server, const struct http *http, const char *name,
		    const char *id);
