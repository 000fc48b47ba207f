#include "http_request.h"

#include "secrets.h"

#define MAX_HEAD_BYTES (128 * KIB) /* after secrets have been injected */
#define MAX_VALUE_WITH_SECRETS_BYTES (16 * KIB)

struct request_head {
	struct buffer text;
	unsigned hosts, codings;
};

/* AUTHORITY is a name, and may have a port. */
static int check_host(struct http *http, const char *authority, size_t size, struct error *err)
{
	const char *colon = memrchr(authority, ':', size);
	size_t name_size = colon ? (size_t)(colon - authority) : size;

	if (colon && name_size + 1 + strspn(colon + 1, "0123456789") < size)
		name_size = size;
	return spec_check_name(http->spec, "HTTP Host", authority, name_size, err);
}

/* CONNECT is refused since it could lead anywhere, and TRACE since it would echo our secrets. */
static int write_line(struct http *http, struct buffer *head, struct error *err)
{
	const llhttp_t *parser = &http->request.reader.parser;
	const char *target = http->request.reader.head,
		   *method = llhttp_method_name(parser->method);
	const char *scheme_end = target[0] == '/' ? NULL : strstr(target, "://");
	bool forwards = http->spec->route == ROUTE_FORWARD;

	if (parser->http_major != 1 || parser->method == HTTP_CONNECT ||
	    parser->method == HTTP_TRACE)
		return fail(err, "this %s request of HTTP/%u.%u cannot be checked", method,
			    parser->http_major, parser->http_minor);
	if (scheme_end) {
		const char *authority = scheme_end + strlen("://");

		target = authority + strcspn(authority, "/?#");
		if (check_host(http, authority, (size_t)(target - authority), err) < 0)
			return -1;
	}
	if (http->secrets)
		withheld_scan_target(http->withheld, target);
	bool is_whole = target[0] == '/' || (!forwards && strcmp(target, "*") == 0);
	buffer_print(head, "%s %s%s%s%s HTTP/1.%u\r\n", method, forwards ? "http://" : "",
		     forwards ? http->spec->host : "", is_whole ? "" : "/", target,
		     parser->http_minor);
	return 0;
}

/* The parser and the server must agree on where the body ends. */
static bool is_framing_valid(const struct http1_reader *reader, const struct http1_header *header,
			     struct request_head *head)
{
	char length[24];

	snprintf(length, sizeof(length), "%lu", reader->length);
	if (header_is(header, "Content-Length"))
		return !reader->is_chunked && header_says(header, length);
	return !header_is(header, "Transfer-Encoding") ||
	       (!head->codings++ && reader->parser.http_minor && header_says(header, "chunked"));
}

/* Any upgrade but WebSocket is removed, since it could carry unchecked requests to other hosts. */
static bool is_left_out(const struct http *http, const struct http1_header *header)
{
	/* Compression would hide a secret in the response. */
	if (header_is(header, "Accept-Encoding") || header_is(header, "TE") ||
	    header_is(header, "Sec-WebSocket-Extensions"))
		return http->masked;
	if (header_is(header, "Proxy-Authorization"))
		return http->spec->route == ROUTE_FORWARD;
	return header_is(header, "Upgrade") && !header_says(header, "websocket");
}

static int write_header(struct http *http, const struct http1_header *header,
			struct request_head *head, struct error *err)
{
	size_t value_size = strlen(header->value);
	uint64_t used = 0;

	if (!is_framing_valid(&http->request.reader, header, head))
		return fail(err, "its HTTP header %.64s was malformed", header->name);
	if (header_is(header, "Host") && head->hosts++)
		return fail(err, "its HTTP request had two hosts");
	if (header_is(header, "Host") && check_host(http, header->value, value_size, err) < 0)
		return -1;
	if (is_left_out(http, header))
		return 0;
	http->exchange.wants_upgrade |= header_is(header, "Upgrade");
	buffer_print(&head->text, "%s: ", header->name);
	if (http->secrets && value_size <= MAX_VALUE_WITH_SECRETS_BYTES &&
	    !header_is(header, "Host"))
		used = secrets_inject(http->secrets, header->value, &head->text);
	else
		buffer_push(&head->text, header->value, value_size);
	buffer_push(&head->text, "\r\n", 2);
	if (http->secrets)
		withheld_scan_header(http->withheld, header->value, used);
	http->exchange.has_secret |= used != 0;
	http->used_secrets |= used;
	return head->text.size > MAX_HEAD_BYTES ? fail(err, "its HTTP head was too large") : 0;
}

static int write_head(struct http *http, struct request_head *head, struct error *err)
{
	const struct http1_reader *reader = &http->request.reader;

	if (write_line(http, &head->text, err) < 0)
		return -1;
	FOR_EACH_HEADER (header, reader)
		if (write_header(http, &header, head, err) < 0)
			return -1;
	if (!reader->is_chunked != !head->codings)
		return fail(err, "its HTTP request had no clear length");
	if (!head->hosts)
		buffer_print(&head->text, "Host: %s\r\n", http->spec->host);
	if (http->masked)
		buffer_print(&head->text, "Accept-Encoding: identity\r\n");
	if (http->spec->route == ROUTE_FORWARD)
		spec_write_login(http->spec, &head->text);
	buffer_push(&head->text, "\r\n", 2);
	buffer_move(http->request.out, &head->text);
	http->exchange.is_head = reader->parser.method == HTTP_HEAD;
	return 0;
}

int request_forward(struct http *http, enum http1_event event, struct iovec body, struct error *err)
{
	struct request_head head = { 0 };
	int result = 0;

	if (event == HTTP1_HEAD) {
		result = write_head(http, &head, err);
		buffer_free(&head.text);
	} else if (event == HTTP1_BODY) {
		if (http->secrets)
			withheld_scan_body(http->withheld, body.iov_base, body.iov_len);
		message_write_body(&http->request, body.iov_base, body.iov_len);
	} else if (event == HTTP1_END) {
		message_end_body(&http->request);
		http->request.is_done = true;
	}
	return result;
}
