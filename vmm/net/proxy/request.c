#include <string.h>

#include "http.h"
#include "secrets.h"
#include "sniff.h"

#define MAX_HEAD_BYTES (128 * KIB) /* with its secrets */
#define MAX_VALUE_WITH_SECRETS_BYTES (16 * KIB)

struct request_head {
	struct buffer text;
	unsigned hosts, codings;
};

/* AUTHORITY is a name, and may have a port. */
static int check_host(struct http *http, const char *authority, size_t size)
{
	const char *colon = memrchr(authority, ':', size);
	size_t name_size = colon ? (size_t)(colon - authority) : size;

	if (colon && name_size + 1 + strspn(colon + 1, "0123456789") < size)
		name_size = size;
	return terms_check_name(http->terms, "HTTP Host", authority, name_size, http->err);
}

/* CONNECT would lead anywhere, and TRACE would give back what we have added. */
static int write_line(struct http *http, struct buffer *head)
{
	const http_parser *parser = &http->request.parser;
	const char *target = http->request.head.data, *method = http_method_str(parser->method);
	const char *scheme_end = target[0] == '/' ? NULL : strstr(target, "://");
	bool forwards = http->terms->route == ROUTE_FORWARD;

	if (parser->http_major != 1 || parser->method == HTTP_CONNECT ||
	    parser->method == HTTP_TRACE || strpbrk(target, " \t"))
		return fail(http->err, "this %s request of HTTP/%u.%u cannot be checked", method,
			    parser->http_major, parser->http_minor);
	if (scheme_end) {
		const char *authority = scheme_end + strlen("://");

		target = authority + strcspn(authority, "/?#");
		if (check_host(http, authority, (size_t)(target - authority)) < 0)
			return -1;
	}
	if (http->secrets)
		withheld_scan_target(http->withheld, target);
	bool is_whole = target[0] == '/' || (!forwards && strcmp(target, "*") == 0);
	buffer_print(head, "%s %s%s%s%s HTTP/1.%u\r\n", method, forwards ? "http://" : "",
		     forwards ? http->terms->text : "", is_whole ? "" : "/", target,
		     parser->http_minor);
	return 0;
}

/* The parser and the server must agree on where the body ends. */
static bool is_framing_sound(const http_parser *parser, const struct http_header *header,
			     struct request_head *head)
{
	char length[24];

	snprintf(length, sizeof(length), "%lu", parser->content_length);
	if (http_header_is(header, "Content-Length"))
		return parser->flags & F_CONTENTLENGTH && http_header_says(header, length);
	return !http_header_is(header, "Transfer-Encoding") ||
	       (!head->codings++ && parser->http_minor && http_header_says(header, "chunked"));
}

/* After any other upgrade than WebSocket there could be more requests, and for other hosts. */
static bool is_left_out(const struct http *http, const struct http_header *header)
{
	/* Compression would hide a secret in the response. */
	if (http_header_is(header, "Accept-Encoding") || http_header_is(header, "TE") ||
	    http_header_is(header, "Sec-WebSocket-Extensions"))
		return http->masked;
	if (http_header_is(header, "Proxy-Authorization"))
		return http->terms->route == ROUTE_FORWARD;
	return http_header_is(header, "Upgrade") && !http_header_says(header, "websocket");
}

static int write_header(struct http *http, const struct http_header *header,
			struct request_head *head)
{
	size_t name_size = strlen(header->name), value_size = strlen(header->value);
	uint64_t used = 0;

	if (sniff_token_size(header->name, name_size) != name_size ||
	    !is_framing_sound(&http->request.parser, header, head))
		return fail(http->err, "its HTTP header %.64s was malformed", header->name);
	while (value_size && strchr(" \t", header->value[value_size - 1]))
		value_size--;
	if (http_header_is(header, "Host") && head->hosts++)
		return fail(http->err, "its HTTP request had two hosts");
	if (http_header_is(header, "Host") && check_host(http, header->value, value_size) < 0)
		return -1;
	if (is_left_out(http, header))
		return 0;
	http->exchange.wants_upgrade |= http_header_is(header, "Upgrade");
	buffer_print(&head->text, "%s: ", header->name);
	if (http->secrets && value_size <= MAX_VALUE_WITH_SECRETS_BYTES &&
	    !http_header_is(header, "Host"))
		used = secrets_put_in(http->secrets, header->value, &head->text);
	else
		buffer_push(&head->text, header->value, value_size);
	buffer_push(&head->text, "\r\n", 2);
	if (http->secrets)
		withheld_scan_header(http->withheld, header->value, used);
	http->exchange.has_secret |= used != 0;
	http->used_secrets |= used;
	return head->text.size > MAX_HEAD_BYTES ? fail(http->err, "its HTTP head was too large")
						: 0;
}

static int write_head(struct http *http, struct request_head *head)
{
	const http_parser *parser = &http->request.parser;

	if (write_line(http, &head->text) < 0)
		return -1;
	for (struct http_header header = { 0 }; http_next_header(&http->request, &header);)
		if (write_header(http, &header, head) < 0)
			return -1;
	if (!(parser->flags & F_CHUNKED) != !head->codings)
		return fail(http->err, "its HTTP request had no clear length");
	if (!head->hosts)
		buffer_print(&head->text, "Host: %s\r\n", http->terms->text);
	if (http->masked)
		buffer_print(&head->text, "Accept-Encoding: identity\r\n");
	if (http->terms->route == ROUTE_FORWARD)
		terms_write_login(http->terms, &head->text);
	buffer_push(&head->text, "\r\n", 2);
	http->exchange.is_head = parser->method == HTTP_HEAD;
	return 0;
}

int request_write_head(struct http *http)
{
	struct request_head head = { 0 };
	int result = write_head(http, &head);

	if (result == 0)
		buffer_move(http->request.out, &head.text);
	buffer_free(&head.text);
	return result;
}
