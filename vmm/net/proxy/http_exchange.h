/* The state that http.c, http_request.c and http_response.c share for one connection. */
#pragma once

#include <string.h>

#include "http1.h"
#include "proxy_settings.h"
#include "websocket.h"
#include "withheld.h"

struct http_message {
	struct http1_reader reader;
	struct buffer head; /* The reader's storage. It holds no memory between messages. */
	bool is_done;
	bool is_replaced; /* We have sent a response of our own instead, so the body is dropped. */
	struct buffer *out;
};

struct http {
	const struct flow_spec *spec;
	uint64_t secrets;      /* These may be put into requests. */
	uint64_t used_secrets; /* These have been. */
	uint64_t masked;       /* All of this host's, since it may repeat them in plain HTTP too. */
	struct http_message request, response;
	struct mask_stream body; /* The part of the response's body that is held back. */
	struct websocket websocket;
	struct withheld *withheld;
	bool is_upgraded;
	enum gateway_end
		blame; /* After a failure, it says whether the guest or the server erred. */

	struct http_exchange {
		bool is_head, wants_upgrade, has_secret;
		bool is_answered; /* The guest has been given the start of its response. */
	} exchange;
};

static inline bool header_is(const struct http1_header *header, const char *name)
{
	return strcasecmp(header->name, name) == 0;
}

static inline bool header_says(const struct http1_header *header, const char *value)
{
	return strcasecmp(header->value, value) == 0;
}

static inline void message_write_body(struct http_message *message, const void *data, size_t size)
{
	struct http1_frame frame;

	http1_frame(&frame, message->reader.is_chunked, data, size);
	FOR_EACH (part, frame.parts)
		buffer_push(message->out, part->iov_base, part->iov_len);
}

static inline void message_end_body(struct http_message *message)
{
	if (message->reader.is_chunked)
		buffer_push(message->out, HTTP1_LAST_CHUNK, strlen(HTTP1_LAST_CHUNK));
}
