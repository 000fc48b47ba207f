/* The jailed programs' end of staging_protocol.h. Functions that return -1 leave an errno. */
#pragma once

#include "staging_exchange.h"

/*
 * These two change the current directory. The parent is only told when a request depends on that,
 * so a walk costs no messages. NAME must last until it has been left.
 */
int staging_enter(const char *name);
void staging_leave(void);

/* Tells the parent now, and returns what STAGING_ENTER has returned for the current directory. */
int64_t staging_sync(void);

/* NAME and PAYLOAD may be NULL. Returns the request's result. */
int64_t staging_call(enum staging_request_kind kind, const char *name, uint64_t number,
		     const void *payload, size_t size);

/* The mode of NAME at the destination, or 0 if there is none. DEVICE may be NULL. */
mode_t staging_existing_mode(const char *name, dev_t *device);

/* Sends the last message. */
void staging_finish(enum staging_request_kind kind, const void *payload, size_t size);

/* What the archive's parser calls in the unpacker. */
extern const struct archive_parent staging_parent;
