/*
 * One HTTP/1 request and its response, in calls that block. http1.h parses the syntax.
 *
 * Throughout the server, the code of an error is an HTTP status, or else an enum vmm_error_code.
 *
 * No packaged server fits. A call here must notice that its client has left while it waits for a
 * guest, and CivetWeb does not give its handlers the socket. libmicrohttpd pushes a body through
 * callbacks, which would make each route a state machine, and it would add GnuTLS to OpenSSL.
 */
#pragma once

#include "http1.h"
#include "peer.h"

#define HTTP_MAX_HEAD_BYTES (32 * KIB)
#define HTTP_MAX_PAIRS 100
#define HTTP_STATUS_CLIENT_LEFT 499 /* as nginx counts it; it is never sent */

struct http_pairs {
	size_t count;
	struct http_pair {
		const char *name, *value;
	} items[HTTP_MAX_PAIRS];
};

#define FOR_EACH_PAIR(pair, pairs)                            \
	for (const struct http_pair *(pair) = (pairs)->items; \
	     (pair) < (pairs)->items + (pairs)->count; (pair)++)

struct http {
	struct peer *peer;
	struct http1_reader request;
	const char *method, *target;
	bool wants_upgrade;
	bool has_ended; /* All of the request has been read. */

	/* http_decode_target() sets these. */
	char *path;
	struct http_pairs parameters;

	int status;   /* of the response, once that has begun */
	bool is_last; /* The connection closes after this response. */
	bool is_chunked, omits_body;

	/* The rest is private. */
	bool has_continued;
	struct iovec piece; /* of the body, parsed and not yet read */
	char head[HTTP_MAX_HEAD_BYTES], decoded[HTTP_MAX_HEAD_BYTES];
};

/* Reads a head. Returns 1, 0 if the client has left or is idle, or -1. */
int http_receive(struct http *http, struct peer *peer, struct error *err);

int http_decode_target(struct http *http, struct error *err);

/* Decodes percent escapes in place. Returns false if one is malformed or is a NUL. */
bool http_decode(char *text, bool has_pluses);

/* Both return NULL if there is none. A header's name matches in any case. */
const char *http_header(const struct http *http, const char *name);
const char *http_parameter(const struct http *http, const char *name);

/* Whether the body's Content-Type is this one, with any parameters. */
bool http_has_type(const struct http *http, const char *type);

/* Reads more of the body. Returns the size, 0 at its end, or -1. */
ssize_t http_read(struct http *http, void *data, size_t capacity, uint64_t deadline_ns,
		  struct error *err);

/* HEADERS are whole lines. Nothing is sent before http_flush() or http_end(). */
void http_begin(struct http *http, int status, const char *headers, uint64_t length);
void http_write(struct http *http, const void *data, size_t size);
int http_flush(struct http *http, struct error *err);
int http_end(struct http *http, struct error *err);

int http_client_left(struct error *err);
