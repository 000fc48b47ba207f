#include "http1.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

static struct http1_reader *reader_of(llhttp_t *parser)
{
	return CONTAINER_OF(parser, struct http1_reader, parser);
}

static int refuse(llhttp_t *parser, const char *why)
{
	reader_of(parser)->refusal = why;
	return -1;
}

/* A head takes less room here than on the wire, where http1_read() limits its size. */
static int append(struct http1_reader *reader, const char *data, size_t size)
{
	assert(size <= reader->capacity - reader->head_bytes);
	memcpy(reader->head + reader->head_bytes, data, size);
	reader->head_bytes += size;
	return 0;
}

/* Text may arrive in any number of parts. In the body it belongs to a trailer, and is dropped. */
static int on_text(llhttp_t *parser, const char *data, size_t size)
{
	if (reader_of(parser)->stage == HTTP1_IN_BODY)
		return 0;
	for (size_t i = 0; i < size; i++)
		if (iscntrl((uint8_t)data[i]) && data[i] != '\t')
			return refuse(parser, "The head has a control character");
	return append(reader_of(parser), data, size);
}

static int end_text(llhttp_t *parser)
{
	struct http1_reader *reader = reader_of(parser);

	if (reader->stage == HTTP1_IN_BODY)
		return 0;
	reader->stage = HTTP1_IN_HEADERS;
	while (reader->head_bytes && isblank((uint8_t)reader->head[reader->head_bytes - 1]))
		reader->head_bytes--;
	return append(reader, "", 1);
}

static int end_start_line(llhttp_t *parser)
{
	return reader_of(parser)->stage == HTTP1_IN_START_LINE ? end_text(parser) : 0;
}

static int on_name(llhttp_t *parser, const char *data, size_t size)
{
	return end_start_line(parser) ?: on_text(parser, data, size);
}

/* The versions of llhttp disagree on which responses have a body, so that is decided here. */
static int on_head(llhttp_t *parser)
{
	struct http1_reader *reader = reader_of(parser);
	bool is_request = parser->type == HTTP_REQUEST,
	     has_length = parser->flags & F_CONTENT_LENGTH;
	unsigned status = parser->status_code;

	if (end_start_line(parser) < 0)
		return -1;
	if (!is_request && status < HTTP_STATUS_CONTINUE)
		return refuse(parser, "Invalid status code");
	reader->may_have_body = is_request || (status >= HTTP_STATUS_OK && !reader->answers_head &&
					       status != HTTP_STATUS_NO_CONTENT &&
					       status != HTTP_STATUS_NOT_MODIFIED);
	reader->is_chunked = reader->may_have_body && parser->flags & F_CHUNKED;
	if (has_length)
		reader->length = parser->content_length;
	else if (!is_request || parser->flags & F_TRANSFER_ENCODING)
		reader->length = HTTP1_NO_LENGTH;
	if (reader->length == HTTP1_NO_LENGTH && !reader->is_chunked && (is_request || has_length))
		return refuse(parser, "The body has no valid length");
	reader->keeps_alive = llhttp_should_keep_alive(parser);
	reader->stage = reader->may_have_body && reader->length ? HTTP1_IN_BODY : HTTP1_AT_END;
	/* Otherwise llhttp would take what follows the message for another protocol. */
	parser->upgrade = false;
	return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
	reader_of(parser)->piece = (struct iovec){ (void *)data, size };
	return size ? HPE_PAUSED : 0;
}

static int on_end(llhttp_t *parser)
{
	reader_of(parser)->stage = HTTP1_AT_END;
	return HPE_PAUSED;
}

void http1_expect(struct http1_reader *reader, llhttp_type_t type, char *head, size_t capacity)
{
	static const llhttp_settings_t callbacks = {
		.on_url = on_text,
		.on_url_complete = end_text,
		.on_status = on_text,
		.on_header_field = on_name,
		.on_header_field_complete = end_text,
		.on_header_value = on_text,
		.on_header_value_complete = end_text,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_message_complete = on_end,
	};

	*reader = (struct http1_reader){ .answers_head = reader->answers_head };
	reader->head = head;
	reader->capacity = capacity;
	llhttp_init(&reader->parser, type, &callbacks);
}

/* Returns how many of the bytes llhttp has consumed. Its verdict stays in the parser. */
static size_t execute(llhttp_t *parser, const char *data, size_t size)
{
	return llhttp_execute(parser, data, size) == HPE_PAUSED
		       ? (size_t)(llhttp_get_error_pos(parser) - data)
		       : size;
}

/*
 * Like execute(), for at most one line of a head. Two things are common there that llhttp refuses:
 * lines that end with a bare LF, which RFC 9112 allows, and a target with unescaped UTF-8, as curl
 * sends it. Its lenient flags would admit much else, so it is shown a valid substitute instead.
 */
static size_t execute_head(struct http1_reader *reader, const char *data, size_t size)
{
	llhttp_t *parser = &reader->parser;
	bool is_request_line = reader->stage == HTTP1_IN_START_LINE && parser->type == HTTP_REQUEST;
	const char *end = memchr(data, '\n', size) ?: data + size;

	for (const char *byte = data; is_request_line && byte < end; byte++)
		if (!isascii(*byte))
			end = byte;
	if (end > data) {
		reader->follows_cr = end[-1] == '\r';
		return execute(parser, data, (size_t)(end - data));
	}
	const char *substitute = *data != '\n' ? "~" : reader->follows_cr ? "\n" : "\r\n";
	reader->follows_cr = false;
	if (llhttp_execute(parser, substitute, strlen(substitute)) == HPE_OK && *data != '\n')
		reader->head[reader->head_bytes - 1] = *data;
	return 1;
}

int http1_read(struct http1_reader *reader, struct iovec *input, struct iovec *body,
	       struct error *err)
{
	llhttp_t *parser = &reader->parser;
	bool is_in_head = reader->stage < HTTP1_IN_BODY;
	llhttp_errno_t result;

	if (reader->stage == HTTP1_AT_END)
		return HTTP1_END;
	reader->piece.iov_len = 0;
	do {
		const char *data = input->iov_base ?: "";
		size_t room = reader->capacity - reader->bytes_since_event;
		size_t size = is_in_head && input->iov_len
				      ? execute_head(reader, data, MIN(input->iov_len, room + 1))
				      : execute(parser, data, input->iov_len);

		result = llhttp_get_errno(parser);
		if (result != HPE_OK && result != HPE_PAUSED)
			return fail_as(err, HTTP_STATUS_BAD_REQUEST, "%s",
				       reader->refusal ?: llhttp_get_error_reason(parser));
		if (size - reader->piece.iov_len > room)
			return fail_as(err, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
				       "The head or the trailer is larger than %lu KiB",
				       reader->capacity / KIB);
		*input = (struct iovec){ (char *)data + size, input->iov_len - size };
		reader->bytes_since_event += size;
	} while (result == HPE_OK && input->iov_len);
	if (result == HPE_OK)
		return HTTP1_MORE;
	llhttp_resume(parser);
	reader->bytes_since_event = 0;
	*body = reader->piece;
	return is_in_head ? HTTP1_HEAD : body->iov_len ? HTTP1_BODY : HTTP1_END;
}

bool http1_ends_at_eof(const struct http1_reader *reader)
{
	return reader->stage == HTTP1_IN_BODY && reader->length == HTTP1_NO_LENGTH &&
	       !reader->is_chunked;
}

bool http1_next_header(const struct http1_reader *reader, struct http1_header *header)
{
	const char *last = header->value ?: reader->head;

	header->name = last + strlen(last) + 1;
	if (header->name == reader->head + reader->head_bytes)
		return false;
	header->value = header->name + strlen(header->name) + 1;
	return true;
}

/* llhttp_status_name() would give "NOT_FOUND", and abort at a status that it does not know. */
const char *http1_reason(unsigned status)
{
	static const struct {
		unsigned status;
		const char *text;
	} reasons[] = {
		{ 100, "Continue" },
		{ 101, "Switching Protocols" },
		{ 200, "OK" },
		{ 201, "Created" },
		{ 202, "Accepted" },
		{ 204, "No Content" },
		{ 206, "Partial Content" },
		{ 301, "Moved Permanently" },
		{ 302, "Found" },
		{ 303, "See Other" },
		{ 304, "Not Modified" },
		{ 307, "Temporary Redirect" },
		{ 308, "Permanent Redirect" },
		{ 400, "Bad Request" },
		{ 401, "Unauthorized" },
		{ 403, "Forbidden" },
		{ 404, "Not Found" },
		{ 405, "Method Not Allowed" },
		{ 407, "Proxy Authentication Required" },
		{ 408, "Request Timeout" },
		{ 409, "Conflict" },
		{ 410, "Gone" },
		{ 411, "Length Required" },
		{ 413, "Payload Too Large" },
		{ 415, "Unsupported Media Type" },
		{ 416, "Range Not Satisfiable" },
		{ 421, "Misdirected Request" },
		{ 422, "Unprocessable Entity" },
		{ 429, "Too Many Requests" },
		{ 431, "Request Header Fields Too Large" },
		{ 500, "Internal Server Error" },
		{ 501, "Not Implemented" },
		{ 502, "Bad Gateway" },
		{ 503, "Service Unavailable" },
		{ 504, "Gateway Timeout" },
		{ 507, "Insufficient Storage" },
	};

	FOR_EACH (reason, reasons)
		if (reason->status == status)
			return reason->text;
	return "";
}

void http1_frame(struct http1_frame *frame, bool is_chunked, const void *data, size_t size)
{
	*frame = (struct http1_frame){
		.parts = { { frame->size_line, 0 }, { (void *)data, size }, { "\r\n", 0 } }
	};
	if (!is_chunked || !size)
		return;
	frame->parts[0].iov_len =
		(size_t)snprintf(frame->size_line, sizeof(frame->size_line), "%zx\r\n", size);
	frame->parts[2].iov_len = strlen("\r\n");
}
