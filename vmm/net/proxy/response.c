#include <string.h>

#include "http.h"

static bool is_encoded(const struct http_header *header)
{
	return (http_header_is(header, "Content-Encoding") && header->value[0] &&
		!http_header_says(header, "identity")) ||
	       (http_header_is(header, "Transfer-Encoding") &&
		!http_header_says(header, "chunked"));
}

static bool is_needed_after_error(const struct http_header *header)
{
	static const char *const names[] = { "Allow", "Connection", "Content-Range", "Retry-After",
					     "WWW-Authenticate" };

	FOR_EACH (name, names)
		if (http_header_is(header, *name))
			return true;
	return false;
}

/*
 * A proxy's error page may repeat our login in any encoding, and cannot be told from a server's.
 * To cover the login with stars would also let a guest test guesses of a weak password.
 */
static void write_in_place_of_error(struct http *http, bool has_body)
{
	static const char text[] = "vmm has left out this error page, since it came through the "
				   "host's proxy and might repeat its login\n";
	struct http_message *response = &http->response;
	unsigned status = response->parser.status_code;
	AUTO_FREE_BUFFER struct buffer head = { 0 };

	buffer_print(&head, "HTTP/%u.%u %03u %s\r\n", response->parser.http_major,
		     response->parser.http_minor, status, http_status_str(status));
	for (struct http_header header = { 0 }; http_next_header(response, &header);)
		if (is_needed_after_error(&header))
			buffer_print(&head, "%s: %s\r\n", header.name, header.value);
	buffer_print(&head, "Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s",
		     strlen(text), has_body ? text : "");
	mask_copy(http->masked, head.data, head.size, response->out);
}

static int write_head(struct http *http, bool has_body)
{
	struct http_message *response = &http->response;
	AUTO_FREE_BUFFER struct buffer head = { 0 };

	buffer_print(&head, "HTTP/%u.%u %03u %s\r\n", response->parser.http_major,
		     response->parser.http_minor, response->parser.status_code,
		     response->head.data);
	for (struct http_header header = { 0 }; http_next_header(response, &header);) {
		if (has_body && http->exchange.has_secret && is_encoded(&header))
			return fail(http->err, "the server compressed its response unasked, so a "
					       "secret could not be kept out of it");
		buffer_print(&head, "%s: %s\r\n", header.name, header.value);
	}
	buffer_push(&head, "\r\n", 2);
	mask_copy(http->masked, head.data, head.size, response->out);
	return 0;
}

int response_write_head(struct http *http)
{
	unsigned status = http->response.parser.status_code;
	bool has_body = status >= HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT &&
			status != HTTP_STATUS_NOT_MODIFIED && !http->exchange.is_head;

	http->is_upgraded = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if (http->is_upgraded && (!http->exchange.wants_upgrade || !http->request.is_done))
		return fail(http->err, "the server changed to a protocol that was not asked for");
	http->response.is_replaced = status >= HTTP_STATUS_BAD_REQUEST &&
				     http->terms->route == ROUTE_FORWARD && settings.forward_login;
	if (http->response.is_replaced)
		write_in_place_of_error(http, has_body);
	else if (write_head(http, has_body) < 0)
		return -1;
	http->exchange.is_answered = status >= HTTP_STATUS_OK || http->is_upgraded;
	return !has_body;
}

void response_write_body(struct http *http, const char *data, size_t size)
{
	AUTO_FREE_BUFFER struct buffer released = { 0 };

	if (http->response.is_replaced)
		return;
	if (!http->masked) {
		http_write_body(&http->response, data, size);
		return;
	}
	mask_push(&http->body, http->masked, data, size, &released);
	http_write_body(&http->response, released.data, released.size);
}

void response_end_body(struct http *http)
{
	AUTO_FREE_BUFFER struct buffer released = { 0 };

	mask_flush(&http->body, http->masked, &released);
	http_write_body(&http->response, released.data, released.size);
}
