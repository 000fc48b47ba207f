#include "http_response.h"

static bool is_encoded(const struct http1_header *header)
{
	return (header_is(header, "Content-Encoding") && header->value[0] &&
		!header_says(header, "identity")) ||
	       (header_is(header, "Transfer-Encoding") && !header_says(header, "chunked"));
}

static bool is_needed_after_error(const struct http1_header *header)
{
	static const char *const names[] = { "Allow", "Connection", "Content-Range", "Retry-After",
					     "WWW-Authenticate" };

	FOR_EACH (name, names)
		if (header_is(header, *name))
			return true;
	return false;
}

/*
 * The upstream proxy's error page may repeat our login in any encoding, and cannot be told from a
 * server's, so it is replaced. Masking the login would let a guest test guesses of a weak password.
 */
static int write_head(struct http *http, struct error *err)
{
	static const char page[] = "vmm has left out this error page, since it came through the "
				   "upstream proxy and might repeat its login\n";
	struct http_message *response = &http->response;
	const struct http1_reader *reader = &response->reader;
	unsigned status = reader->parser.status_code;
	AUTO_FREE_BUFFER struct buffer head = { 0 };

	http->is_upgraded = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if (http->is_upgraded && (!http->exchange.wants_upgrade || !http->request.is_done))
		return fail(err, "the server changed to a protocol that was not asked for");
	response->is_replaced = status >= HTTP_STATUS_BAD_REQUEST &&
				http->spec->route == ROUTE_FORWARD && settings.forward_login;
	buffer_print(&head, "HTTP/%u.%u %03u %s\r\n", reader->parser.http_major,
		     reader->parser.http_minor, status,
		     response->is_replaced ? http1_reason(status) : reader->head);
	FOR_EACH_HEADER (header, reader) {
		if (response->is_replaced && !is_needed_after_error(&header))
			continue;
		if (reader->may_have_body && http->exchange.has_secret && is_encoded(&header))
			return fail(err, "the server compressed its response unasked, so a secret "
					 "could not be kept out of it");
		buffer_print(&head, "%s: %s\r\n", header.name, header.value);
	}
	if (response->is_replaced)
		buffer_print(&head, "Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s",
			     strlen(page), reader->may_have_body ? page : "");
	else
		buffer_push(&head, "\r\n", 2);
	mask_copy(http->masked, head.data, head.size, response->out);
	http->exchange.is_answered = status >= HTTP_STATUS_OK || http->is_upgraded;
	return 0;
}

int response_forward(struct http *http, enum http1_event event, struct iovec body,
		     struct error *err)
{
	struct http_message *response = &http->response;
	AUTO_FREE_BUFFER struct buffer released = { 0 };

	if (event == HTTP1_HEAD)
		return write_head(http, err);
	if (event == HTTP1_END)
		response->is_done = response->reader.parser.status_code >= HTTP_STATUS_OK;
	if (response->is_replaced)
		return 0;
	if (event == HTTP1_BODY && !http->masked)
		message_write_body(response, body.iov_base, body.iov_len);
	else if (event == HTTP1_BODY)
		mask_push(&http->body, http->masked, body.iov_base, body.iov_len, &released);
	else if (event == HTTP1_END)
		mask_flush(&http->body, http->masked, &released);
	message_write_body(response, released.data, released.size);
	if (event == HTTP1_END)
		message_end_body(response);
	return 0;
}
