/*
 * HTTP/1 for the proxy and the server: one reader, on top of llhttp, and one chunked encoder.
 *
 * Neither does I/O or allocates. The reader is given bytes as they arrive, and returns one event at
 * a time. It adds the limits that llhttp lacks, and sets none of its lenient flags.
 */
#pragma once

#include <llhttp.h>
#include <sys/uio.h>

#include "error.h"

#define HTTP1_NO_LENGTH UINT64_MAX
#define HTTP1_LAST_CHUNK "0\r\n\r\n"

enum http1_event {
	HTTP1_MORE, /* All of the input has been consumed, and the message goes on. */
	HTTP1_HEAD, /* The head is complete. */
	HTTP1_BODY, /* Here is a piece of the body, without its chunk framing. It is never empty. */
	HTTP1_END,  /* The message is complete. What is left of the input comes after it. */
};

/* It starts as zero. The public members are valid from HTTP1_HEAD until http1_expect(). */
struct http1_reader {
	/* Use only its method, status_code, http_major and http_minor. */
	llhttp_t parser;
	/* The request's target or the response's reason. The headers follow it in memory. */
	char *head;
	/*
	 * The body's size. It is HTTP1_NO_LENGTH if the body is chunked or ends with the
	 * connection.
	 */
	uint64_t length;
	bool is_chunked;
	/* False for the responses that never have one: 1xx, 204, 304 and any response to HEAD. */
	bool may_have_body;
	bool keeps_alive;

	/*
	 * The owner sets this while the responses are to a HEAD request. It outlasts
	 * http1_expect().
	 */
	bool answers_head;

	/* The rest is private. */
	enum {
		HTTP1_IN_START_LINE,
		HTTP1_IN_HEADERS,
		HTTP1_IN_BODY,
		HTTP1_AT_END
	} stage;
	size_t head_bytes, capacity, bytes_since_event;
	bool follows_cr;
	struct iovec piece;
	const char *refusal;
};

/* The name is a token. The value has no blanks around it, and no control character but tabs. */
struct http1_header {
	const char *name, *value;
};

/*
 * Prepares for the next HTTP_REQUEST or HTTP_RESPONSE. An interim response counts as a message.
 * HEAD is where its head will be kept. CAPACITY also limits a trailer and a chunk's extensions.
 */
void http1_expect(struct http1_reader *reader, llhttp_type_t type, char *head, size_t capacity);

/*
 * Consumes INPUT from its front up to the next event, and returns that. Call it again until it
 * returns HTTP1_MORE or HTTP1_END, even if INPUT is empty. BODY is set to a part of the input for
 * HTTP1_BODY. Trailers and chunk extensions are dropped. A request to upgrade is read like any
 * other.
 *
 * On bad input it returns -1. ERR then has the bare cause, and as its code the status with which a
 * server would answer: 400 or 431.
 */
int http1_read(struct http1_reader *reader, struct iovec *input, struct iovec *body,
	       struct error *err);

/* Whether the end of the connection would now be the proper end of the message. */
bool http1_ends_at_eof(const struct http1_reader *reader);

/* Moves HEADER, which starts as zero, to the next one. Returns false after the last. */
bool http1_next_header(const struct http1_reader *reader, struct http1_header *header);

#define FOR_EACH_HEADER(header, reader) \
	for (struct http1_header header = { 0 }; http1_next_header(reader, &(header));)

/* The usual reason phrase, such as "Not Found". It is empty for a rare status. */
const char *http1_reason(unsigned status);

/* A piece of a body as it is sent: write its three parts in order. Any of them may be empty. */
struct http1_frame {
	struct iovec parts[3];
	char size_line[sizeof("ffffffffffffffff\r\n")];
};

/* An empty piece gives an empty frame. A chunked body ends with HTTP1_LAST_CHUNK. */
void http1_frame(struct http1_frame *frame, bool is_chunked, const void *data, size_t size);
