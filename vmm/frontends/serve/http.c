#include "http.h"

#include <ctype.h>
#include <string.h>

#include "clock.h"

int http_client_left(struct error *err)
{
	return fail_as(err, HTTP_STATUS_CLIENT_LEFT, "the client has left");
}

/* The target and each name and value end with a NUL, and may arrive in any number of parts. */
static int keep(http_parser *parser, const char *data, size_t size)
{
	struct http *http = parser->data;

	if (size >= HTTP_MAX_HEAD_BYTES - MIN(http->used, HTTP_MAX_HEAD_BYTES))
		return -1;
	memcpy(http->text + http->used, data, size);
	http->text[http->used += size] = '\0';
	return 0;
}

static const char *begin_text(struct http *http)
{
	http->text[++http->used] = '\0';
	return http->text + http->used;
}

static int on_name(http_parser *parser, const char *data, size_t size)
{
	struct http *http = parser->data;
	struct http_pairs *headers = &http->headers;

	/* Trailers are dropped. */
	if (http->has_head)
		return 0;
	if (http->is_in_value || !headers->count) {
		if (headers->count == HTTP_MAX_PAIRS)
			return -1;
		headers->items[headers->count++] = (struct http_pair){ begin_text(http), "" };
	}
	http->is_in_value = false;
	return keep(parser, data, size);
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
	struct http *http = parser->data;

	if (http->has_head)
		return 0;
	if (!http->is_in_value)
		http->headers.items[http->headers.count - 1].value = begin_text(http);
	http->is_in_value = true;
	return keep(parser, data, size);
}

static int on_head(http_parser *parser)
{
	struct http *http = parser->data;

	http->has_head = true;
	http->length = parser->flags & F_CHUNKED	 ? HTTP_NO_LENGTH
		       : parser->flags & F_CONTENTLENGTH ? parser->content_length
							 : 0;
	http->is_last = !http_should_keep_alive(parser);
	if (http->length)
		http_parser_pause(parser, true);
	return 0;
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
	struct http *http = parser->data;

	http->piece = data;
	http->piece_bytes = size;
	http_parser_pause(parser, true);
	return 0;
}

static int on_end(http_parser *parser)
{
	((struct http *)parser->data)->has_ended = true;
	http_parser_pause(parser, true);
	return 0;
}

/* Parses up to the end of the head, a piece of the body, or all that has come. */
static int advance(struct http *http, uint64_t deadline_ns, struct error *err)
{
	static const http_parser_settings settings = { .on_url = keep,
						       .on_header_field = on_name,
						       .on_header_value = on_value,
						       .on_headers_complete = on_head,
						       .on_body = on_body,
						       .on_message_complete = on_end };
	struct peer *peer = http->peer;
	ssize_t size = peer_fill(peer, deadline_ns);

	if (size < 0 && errno == ETIMEDOUT)
		return fail_as(err, HTTP_STATUS_REQUEST_TIMEOUT, "the request came too slowly");
	if (size <= 0)
		return http_client_left(err);
	peer->start += http_parser_execute(&http->parser, &settings, peer->buffer + peer->start,
					   (size_t)size);
	enum http_errno why = HTTP_PARSER_ERRNO(&http->parser);
	if (why == HPE_CB_url || why == HPE_CB_header_field || why == HPE_CB_header_value ||
	    why == HPE_HEADER_OVERFLOW)
		return fail_as(
			err, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
			"the request's head is too large; the limit is %lu KiB and %d headers",
			HTTP_MAX_HEAD_BYTES / KIB, HTTP_MAX_PAIRS);
	if (why != HPE_OK && why != HPE_PAUSED)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "the request is not HTTP/1: %s",
			       http_errno_description(why));
	http_parser_pause(&http->parser, false);
	return 0;
}

int http_receive(struct http *http, struct peer *peer, struct error *err)
{
	memset(http, 0, offsetof(struct http, text) + 1);
	http->peer = peer;
	http->target = http->text;
	http->method = "";
	http_parser_init(&http->parser, HTTP_REQUEST);
	http->parser.data = http;
	if (peer_fill(peer, clock_after_ms(peer->timeout_ms)) <= 0)
		return 0;
	for (uint64_t deadline_ns = clock_after_ms(peer->timeout_ms); !http->has_head;)
		if (advance(http, deadline_ns, err) < 0)
			return -1;
	http->method = http_method_str(http->parser.method);
	http->omits_body = http->parser.method == HTTP_HEAD;
	if (http->target[0] != '/' || http->parser.http_major != 1)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "the request is not HTTP/1 for a path on this server");
	return 1;
}

bool http_decode(char *text, bool has_pluses)
{
	char *out = text;

	for (const char *in = text; *in; in++, out++) {
		if (*in != '%') {
			*out = (char)(*in == '+' && has_pluses ? ' ' : *in);
			continue;
		}
		if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]) ||
		    !(*out = (char)strtol((char[]){ in[1], in[2], '\0' }, NULL, 16)))
			return false;
		in += 2;
	}
	*out = '\0';
	return true;
}

int http_decode_target(struct http *http, struct error *err)
{
	struct http_pairs *parameters = &http->parameters;
	char *rest =
		memcpy(http->text + HTTP_MAX_HEAD_BYTES, http->target, strlen(http->target) + 1);
	bool is_sound = http_decode(http->path = strsep(&rest, "?"), false);

	for (char *value; is_sound && (value = strsep(&rest, "&"));) {
		char *name = strsep(&value, "=");

		is_sound = parameters->count < HTTP_MAX_PAIRS && http_decode(name, true) &&
			   (!value || http_decode(value, true));
		if (is_sound)
			parameters->items[parameters->count++] =
				(struct http_pair){ name, value ?: "" };
	}
	return is_sound ? 0
			: fail_as(err, HTTP_STATUS_BAD_REQUEST,
				  "the URL has a bad escape, a NUL, or over %d parameters",
				  HTTP_MAX_PAIRS);
}

const char *http_header(const struct http *http, const char *name)
{
	FOR_EACH_PAIR (header, &http->headers)
		if (strcasecmp(header->name, name) == 0)
			return header->value;
	return NULL;
}

const char *http_parameter(const struct http *http, const char *name)
{
	FOR_EACH_PAIR (parameter, &http->parameters)
		if (strcmp(parameter->name, name) == 0)
			return parameter->value;
	return NULL;
}

bool http_has_type(const struct http *http, const char *type)
{
	const char *given = http_header(http, "Content-Type") ?: "";

	return strcspn(given, "; ") == strlen(type) && strncasecmp(given, type, strlen(type)) == 0;
}

ssize_t http_read(struct http *http, void *data, size_t capacity, uint64_t deadline_ns,
		  struct error *err)
{
	if (!http->has_continued && !http->has_ended && http_header(http, "Expect")) {
		fputs("HTTP/1.1 100 Continue\r\n\r\n", http->peer->out);
		fflush(http->peer->out);
	}
	http->has_continued = true;
	while (!http->piece_bytes && !http->has_ended)
		if (advance(http, deadline_ns, err) < 0)
			return -1;
	size_t size = MIN(capacity, http->piece_bytes);
	if (size) {
		memcpy(data, http->piece, size);
		http->piece += size;
		http->piece_bytes -= size;
	}
	return (ssize_t)size;
}

void http_begin(struct http *http, int status, const char *headers, uint64_t length)
{
	FILE *out = http->peer->out;
	bool has_no_body = status < HTTP_STATUS_OK || status == HTTP_STATUS_NO_CONTENT ||
			   status == HTTP_STATUS_NOT_MODIFIED;

	http->status = status;
	http->omits_body |= has_no_body;
	http->is_chunked = length == HTTP_NO_LENGTH && http->parser.http_minor && !http->omits_body;
	http->is_last |= !http->has_ended || !http->parser.http_minor;
	fprintf(out, "HTTP/1.1 %d %s\r\n%s", status, http_status_str((enum http_status)status),
		headers);
	if (http->is_chunked)
		fputs("Transfer-Encoding: chunked\r\n", out);
	else if (length != HTTP_NO_LENGTH && !has_no_body)
		fprintf(out, "Content-Length: %lu\r\n", length);
	/* A client that knows when we give up on it does not send a request at that moment. */
	if (!http->is_last)
		fprintf(out, "Keep-Alive: timeout=%lu\r\n", http->peer->timeout_ms / MS_PER_S);
	else if (status != HTTP_STATUS_SWITCHING_PROTOCOLS)
		fputs("Connection: close\r\n", out);
	fputs("\r\n", out);
}

void http_write(struct http *http, const void *data, size_t size)
{
	FILE *out = http->peer->out;

	if (!size || http->omits_body)
		return;
	if (http->is_chunked)
		fprintf(out, "%zx\r\n", size);
	fwrite(data, 1, size, out);
	if (http->is_chunked)
		fputs("\r\n", out);
}

int http_flush(struct http *http, struct error *err)
{
	return fflush(http->peer->out) != 0 || ferror(http->peer->out) ? http_client_left(err) : 0;
}

int http_end(struct http *http, struct error *err)
{
	if (http->is_chunked)
		fputs("0\r\n\r\n", http->peer->out);
	return http_flush(http, err);
}
