/*
 * HTTP/1 between a guest and a server, one exchange at a time. Each message is taken apart and
 * written anew, so that the server cannot find in it a request that was not checked.
 *
 *   http.c      the parsers, and whose turn it is
 *   request.c   what a request must be, and what it becomes
 *   response.c  likewise for a response
 */
#pragma once

#include <http_parser.h>

#include "terms.h"

struct http_message {
	http_parser parser;
	/* The target or the reason, then each name and value, all with a NUL. */
	struct buffer head;
	enum {
		PART_FIRST,
		PART_NAME,
		PART_VALUE,
		PART_BODY
	} part;
	bool is_done;
	struct buffer *out;
};

struct http {
	const struct gateway_message *terms;
	uint64_t secrets, used_secrets; /* that may be put in, and that have been */
	struct http_message request, response;
	struct buffer held; /* the end of a response so far, which may be the start of a secret */
	size_t shown;	    /* of those, the bytes that the guest has even so */
	bool is_upgraded;
	enum gateway_end blame; /* after a failure */
	struct error *err;

	struct http_exchange {
		bool is_head, wants_upgrade, has_secret;
		bool is_answered; /* the guest has been given the start of its response */
	} exchange;
};

void http_open(struct http *http, const struct gateway_message *terms, uint64_t secrets,
	       struct buffer *to_server, struct buffer *to_guest);

/* Takes all from the server, and from the guest all up to a request whose turn has not come. */
int http_pump(struct http *http, struct buffer *from_guest, struct buffer *from_server,
	      struct error *err);

/* After a failure, tells the guest why, if it is waiting for a response. */
void http_explain(struct http *http, const struct error *why);

/* The server has no more to send. */
void http_end(struct http *http);

void http_close(struct http *http);

/* For its parts. */

struct http_header {
	const char *name, *value;
};

/* Moves HEADER, which starts as zero, to the next. False after the last. */
bool http_next_header(const struct http_message *message, struct http_header *header);

bool http_header_is(const struct http_header *header, const char *name);
bool http_header_says(const struct http_header *header, const char *word);
void http_write_body(struct http_message *message, const char *data, size_t size);

int request_write_head(struct http *http);

/* Returns 1 if there can be no body. */
int response_write_head(struct http *http);
void response_write_body(struct http *http, const char *data, size_t size);

/* Gives the guest all that is held but the last KEPT bytes. */
void response_release(struct http *http, size_t kept);

/* The server has been silent for a while. */
void response_pause(struct http *http);
