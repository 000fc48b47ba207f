#include "http.h"
#include "secrets.h"

#define COMMON_BYTES 3

static bool is_encoded(const struct http_header *header)
{
	return (http_header_is(header, "Content-Encoding") && header->value[0] &&
		!http_header_says(header, "identity")) ||
	       (http_header_is(header, "Transfer-Encoding") &&
		!http_header_says(header, "chunked"));
}

int response_write_head(struct http *http)
{
	struct http_message *response = &http->response;
	unsigned status = response->parser.status_code;
	bool has_body = status >= HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT &&
			status != HTTP_STATUS_NOT_MODIFIED && !http->exchange.is_head;
	AUTO_FREE_BUFFER struct buffer head = { 0 };

	http->is_upgraded = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if (http->is_upgraded && (!http->exchange.wants_upgrade || !http->request.is_done))
		return fail(http->err, "the server changed to a protocol that was not asked for");
	buffer_print(&head, "HTTP/%u.%u %03u %s\r\n", response->parser.http_major,
		     response->parser.http_minor, status, response->head.data);
	for (struct http_header header = { 0 }; http_next_header(response, &header);) {
		if (has_body && http->exchange.has_secret && is_encoded(&header))
			return fail(http->err, "the server compressed its response unasked, so a "
					       "secret could not be kept out of it");
		buffer_print(&head, "%s: %s\r\n", header.name, header.value);
	}
	buffer_push(&head, "\r\n", 2);
	secrets_mask(http->secrets, head.data, head.size);
	buffer_move(response->out, &head);
	http->exchange.is_answered = status >= HTTP_STATUS_OK || http->is_upgraded;
	return !has_body;
}

void response_write_body(struct http *http, const char *data, size_t size)
{
	struct buffer *held = &http->held;

	if (!http->secrets || !size) {
		http_write_body(&http->response, data, size);
		return;
	}
	buffer_push(held, data, size);
	secrets_mask(http->secrets, held->data, held->size);
	response_release(http, secrets_count_wide_tail(http->secrets, held->data, held->size));
}

static void show(struct http *http, size_t size)
{
	if (size > http->shown)
		http_write_body(&http->response, http->held.data + http->shown, size - http->shown);
	http->shown = MAX(http->shown, size);
}

void response_release(struct http *http, size_t kept)
{
	size_t size = http->held.size - kept;

	show(http, size);
	http->shown -= size;
	buffer_drop(&http->held, size);
}

/* A secret's first few bytes are too common to stall a stream for. The rest is still masked. */
void response_pause(struct http *http)
{
	response_release(http,
			 secrets_count_exact_tail(http->secrets, http->held.data, http->held.size));
	if (http->held.size <= COMMON_BYTES)
		show(http, http->held.size);
}
