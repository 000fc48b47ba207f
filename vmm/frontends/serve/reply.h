/*
 * Reads and writes JSON messages: plain, and as unary or streaming Connect RPC. Each call frees its
 * json_t.
 */
#pragma once

#include "server.h"

#define REPLY_HEADERS(type)                                     \
	"Content-Type: " type "\r\nCache-Control: no-store\r\n" \
	"X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\n"

/* For data that no browser may run as a page. */
#define REPLY_DATA_HEADERS(type) \
	REPLY_HEADERS(type) "Content-Security-Policy: default-src 'none'; sandbox\r\n"

int reply_json(struct call *call, int status, json_t *value, struct error *err);

/* NEXT is the token of the next page, or NULL. */
int reply_page(struct call *call, json_t *items, const char *next, struct error *err);

int reply_nothing(struct call *call, struct error *err);

/* One message of a stream. Nothing is sent before http_flush() or reply_end(). */
void reply_message(struct call *call, json_t *message);
void reply_message_text(struct call *call, const char *text, size_t size);
int reply_end(struct call *call, struct error *err);

/* The HTTP status of an error. */
int reply_status(const struct error *err);

/*
 * Sends an error in the call's style. If a response has begun that cannot carry one, the connection
 * closes.
 */
void reply_failure(struct call *call, const struct error *failure);

/* Reads all of the body as one object. An empty one has no members. */
int reply_read_body(struct call *call, struct error *err);

/* Makes the next message of a stream the call's body. Returns 1, 0 at the end, or -1. */
int reply_read_message(struct call *call, uint64_t timeout_ms, struct error *err);

/* Reads a number from the URL's query. *COUNT stays as it is if the parameter is missing. */
int reply_read_count(const struct call *call, const char *name, uint64_t least, uint64_t most,
		     uint64_t *count, struct error *err);
