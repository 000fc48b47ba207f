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
#include "websocket.h"
#include "withheld.h"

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
	bool is_replaced; /* by one of ours, so its body goes nowhere */
	struct buffer *out;
};

struct http {
	const struct gateway_message *terms;
	uint64_t secrets, used_secrets; /* that may be put in, and that have been */
	uint64_t masked; /* all of this host's, which it may repeat in plain HTTP too */
	struct http_message request, response;
	struct mask_stream body; /* of the response */
	struct websocket websocket;
	struct withheld *withheld;
	bool is_upgraded;
	enum gateway_end blame; /* after a failure */
	struct error *err;

	struct http_exchange {
		bool is_head, wants_upgrade, has_secret;
		bool is_answered; /* the guest has been given the start of its response */
	} exchange;
};

/* With any SECRETS, the messages are within TLS, so they are shown to WITHHELD. */
void http_open(struct http *http, const struct gateway_message *terms, uint64_t secrets,
	       struct withheld *withheld, struct buffer *to_server, struct buffer *to_guest);

/* Takes all from the server, and from the guest all up to a request whose turn has not come. */
int http_pump(struct http *http, struct buffer *from_guest, struct buffer *from_server,
	      struct error *err);

/* After a failure, tells the guest why, if it is waiting for a response. */
void http_explain(struct http *http, const struct error *why);

/* The server has no more to send. It WAS_ASKED to stop if the guest had ended its half before. */
int http_end(struct http *http, bool was_asked, struct error *err);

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
void response_end_body(struct http *http);
