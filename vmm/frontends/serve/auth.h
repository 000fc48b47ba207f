/* The key, and the tokens that follow from it. All are compared in constant time. */
#pragma once

#include "server.h"

#define AUTH_TOKEN_BYTES 96

/* From a file, which is made if it is missing, or else from the environment. */
int auth_read_key(struct server *server, struct error *err);

/* TEXT may be NULL, or start with "Bearer ". */
bool auth_is_key(const struct server *server, const char *text);

enum auth_purpose {
	AUTH_ACCESS,  /* to all in one sandbox */
	AUTH_TRAFFIC, /* to its ports */
	AUTH_REPORT,
};

/*
 * A token is its CLAIM and a MAC, so it can be checked when its sandbox has gone. For a report the
 * claim is when it ends, and otherwise the sandbox's id, which no later one of that name has.
 */
void auth_make_token(const struct server *server, enum auth_purpose purpose, const char *name,
		     const char *claim, char token[AUTH_TOKEN_BYTES]);

/* TOKEN may be NULL. If it is good, CLAIM gets its claim. */
bool auth_check_token(const struct server *server, enum auth_purpose purpose, const char *name,
		      const char *token, char claim[AUTH_TOKEN_BYTES]);

/* Whether the URL is one that the SDK has signed for a file in this sandbox. */
bool auth_is_signed(const struct server *server, const struct http *http, const char *name,
		    const char *id);
