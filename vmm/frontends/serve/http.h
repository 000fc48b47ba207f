/*
 * One HTTP/1 request and its answer, in calls that block. http-parser reads the syntax.
 *
 * Throughout the server, the code of an error is an HTTP status, or else an enum vmm_error_code.
 */
#pragma once

#include <http_parser.h>

#include "peer.h"

#define HTTP_MAX_HEAD_BYTES (32 * KIB)
#define HTTP_MAX_PAIRS 100
#define HTTP_NO_LENGTH UINT64_MAX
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
	const char *method, *target;
	struct http_pairs headers;
	uint64_t length; /* of the body */
	bool has_ended;	 /* all of the request has been read */

	/* From http_decode_target(). */
	char *path;
	struct http_pairs parameters;

	int status; /* of the answer, once that has begun */
	bool is_last, is_chunked, omits_body;

	/* For http.c. */
	http_parser parser;
	bool has_head, is_in_value, has_continued;
	const char *piece;
	size_t piece_bytes, used;
	char text[2 * HTTP_MAX_HEAD_BYTES];
};

/* Reads a head. Returns 1, 0 if the client has left or is idle, or -1. */
int http_receive(struct http *http, struct peer *peer, struct error *err);

int http_decode_target(struct http *http, struct error *err);

/* In place, as in a form. False if it is malformed, or has a NUL. */
bool http_decode(char *text, bool has_pluses);

/* Both are NULL if there is none. The first takes any case. */
const char *http_header(const struct http *http, const char *name);
const char *http_parameter(const struct http *http, const char *name);

/* Whether the body's Content-Type is this one, with any parameters. */
bool http_has_type(const struct http *http, const char *type);

/* More of the body: how much, 0 at its end, or -1. */
ssize_t http_read(struct http *http, void *data, size_t capacity, uint64_t deadline_ns,
		  struct error *err);

/* HEADERS are whole lines. Nothing is sent before http_flush() or http_end(). */
void http_begin(struct http *http, int status, const char *headers, uint64_t length);
void http_write(struct http *http, const void *data, size_t size);
int http_flush(struct http *http, struct error *err);
int http_end(struct http *http, struct error *err);

int http_client_left(struct error *err);
