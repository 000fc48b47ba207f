#include "http.h"

#include <ctype.h>
#include <string.h>

#include "clock.h"

int http_client_left(struct error *err)
{
	return fail_as(err, HTTP_STATUS_CLIENT_LEFT, "the client has left");
}

/* Reads up to the end of the head, a piece of the body, or the end of the request. */
static int advance(struct http *http, uint64_t deadline_ns, struct error *err)
{
	struct peer *peer = http->peer;

	for (int lines = 0;;) {
		struct iovec input = { peer->buffer + peer->start, peer->end - peer->start };
		int event = http1_read(&http->request, &input, &http->piece, err);

		for (; !http->target[0] && peer->start < peer->end - input.iov_len; peer->start++)
			lines += peer->buffer[peer->start] == '\n';
		peer->start = peer->end - input.iov_len;
		/* Neither the request line nor the empty line at the end is a header. */
		if (lines > HTTP_MAX_PAIRS + 1 + (event == HTTP1_HEAD))
			return fail_as(err, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
				       "the request has over %d headers", HTTP_MAX_PAIRS);
		http->has_ended = event == HTTP1_END;
		if (event != HTTP1_MORE)
			return event < 0 ? fail_within(err, "the request cannot be read: ") : 0;
		ssize_t size = peer_fill(peer, deadline_ns);
		if (size < 0 && errno == ETIMEDOUT)
			return fail_as(err, HTTP_STATUS_REQUEST_TIMEOUT,
				       "the request came too slowly");
		if (size <= 0)
			return http_client_left(err);
	}
}

int http_receive(struct http *http, struct peer *peer, struct error *err)
{
	const struct http1_reader *request = &http->request;

	memset(http, 0, offsetof(struct http, head));
	http->peer = peer;
	http->method = http->target = "";
	http1_expect(&http->request, HTTP_REQUEST, http->head, sizeof(http->head));
	if (peer_fill(peer, clock_after_ms(peer->timeout_ms)) <= 0)
		return 0;
	if (advance(http, clock_after_ms(peer->timeout_ms), err) < 0)
		return -1;
	http->method = llhttp_method_name(request->parser.method);
	http->target = request->head;
	http->is_last = !request->keeps_alive;
	http->omits_body = request->parser.method == HTTP_HEAD;
	http->wants_upgrade = http_header(http, "Upgrade") &&
			      strcasestr(http_header(http, "Connection") ?: "", "upgrade");
	if (http->target[0] != '/' || request->parser.http_major != 1)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "the request is not HTTP/1 for a path on this server");
	return !request->length && advance(http, 0, err) < 0 ? -1 : 1;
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
	char *rest = memcpy(http->decoded, http->target, strlen(http->target) + 1);
	bool is_valid = http_decode(http->path = strsep(&rest, "?"), false);

	for (char *value; is_valid && (value = strsep(&rest, "&"));) {
		char *name = strsep(&value, "=");

		is_valid = parameters->count < HTTP_MAX_PAIRS && http_decode(name, true) &&
			   (!value || http_decode(value, true));
		if (is_valid)
			parameters->items[parameters->count++] =
				(struct http_pair){ name, value ?: "" };
	}
	return is_valid ? 0
			: fail_as(err, HTTP_STATUS_BAD_REQUEST,
				  "the URL has a bad escape, a NUL, or over %d parameters",
				  HTTP_MAX_PAIRS);
}

const char *http_header(const struct http *http, const char *name)
{
	FOR_EACH_HEADER (header, &http->request)
		if (strcasecmp(header.name, name) == 0)
			return header.value;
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
	struct iovec *piece = &http->piece;

	if (!http->has_continued && !http->has_ended && !http->status &&
	    http_header(http, "Expect")) {
		fputs("HTTP/1.1 100 Continue\r\n\r\n", http->peer->out);
		fflush(http->peer->out);
	}
	http->has_continued = true;
	if (!piece->iov_len && !http->has_ended && advance(http, deadline_ns, err) < 0)
		return -1;
	size_t size = MIN(capacity, piece->iov_len);
	if (size) {
		memcpy(data, piece->iov_base, size);
		*piece = (struct iovec){ (char *)piece->iov_base + size, piece->iov_len - size };
	}
	return (ssize_t)size;
}

void http_begin(struct http *http, int status, const char *headers, uint64_t length)
{
	FILE *out = http->peer->out;
	bool switches = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	bool is_old = !http->request.parser.http_minor;
	bool has_no_body = status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED;

	http->status = status;
	http->omits_body |= has_no_body;
	http->is_chunked = length == HTTP1_NO_LENGTH && !is_old && !switches && !http->omits_body;
	http->is_last |= !http->has_ended || is_old || switches;
	fprintf(out, "HTTP/1.1 %d %s\r\n%s", status, http1_reason((unsigned)status), headers);
	if (http->is_chunked)
		fputs("Transfer-Encoding: chunked\r\n", out);
	else if (length != HTTP1_NO_LENGTH && !has_no_body)
		fprintf(out, "Content-Length: %lu\r\n", length);
	/* This keeps a client from sending a request just as we close an idle connection. */
	if (!http->is_last)
		fprintf(out, "Keep-Alive: timeout=%lu\r\n", http->peer->timeout_ms / MS_PER_S);
	else if (!switches)
		fputs("Connection: close\r\n", out);
	fputs("\r\n", out);
}

void http_write(struct http *http, const void *data, size_t size)
{
	struct http1_frame frame;

	http1_frame(&frame, http->is_chunked, data, http->omits_body ? 0 : size);
	FOR_EACH (part, frame.parts)
		if (part->iov_len)
			fwrite(part->iov_base, 1, part->iov_len, http->peer->out);
}

int http_flush(struct http *http, struct error *err)
{
	return fflush(http->peer->out) != 0 || ferror(http->peer->out) ? http_client_left(err) : 0;
}

int http_end(struct http *http, struct error *err)
{
	if (http->is_chunked)
		fputs(HTTP1_LAST_CHUNK, http->peer->out);
	return http_flush(http, err);
}
