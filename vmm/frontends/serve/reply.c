#include "reply.h"

#include <arpa/inet.h>

#include "clock.h"

#define JSON_FLAGS (JSON_COMPACT | JSON_SAFELY)
#define END_OF_STREAM 2

struct envelope {
	uint8_t flags;
	uint32_t size; /* big-endian */
} PACKED;

static int send_json(struct call *call, int status, const char *more_headers, json_t *value,
		     struct error *err)
{
	AUTO_FREE char *text = json_dumps(value, JSON_FLAGS);
	char headers[512] = REPLY_DATA_HEADERS("application/json");

	json_decref(value);
	if (!text)
		return fail(err, "out of memory");
	text_append(headers, sizeof(headers), "%s", more_headers);
	http_begin(call->http, status, headers, strlen(text));
	http_write(call->http, text, strlen(text));
	return http_end(call->http, err);
}

int reply_json(struct call *call, int status, json_t *value, struct error *err)
{
	return send_json(call, status, "", value, err);
}

int reply_page(struct call *call, json_t *items, const char *next, struct error *err)
{
	char header[128] = "";

	if (next)
		text_append(header, sizeof(header), "X-Next-Token: %.64s\r\n", next);
	return send_json(call, HTTP_STATUS_OK, header, items, err);
}

int reply_nothing(struct call *call, struct error *err)
{
	if (call->style == CALL_UNARY)
		return reply_json(call, HTTP_STATUS_OK, json_object(), err);
	http_begin(call->http, HTTP_STATUS_NO_CONTENT, "", 0);
	return http_end(call->http, err);
}

static void put_envelope(struct call *call, uint8_t flags, const char *text, size_t size)
{
	const struct envelope envelope = { flags, htonl((uint32_t)size) };

	if (!call->http->status)
		http_begin(
			call->http, HTTP_STATUS_OK,
			REPLY_DATA_HEADERS("application/connect+json") "X-Accel-Buffering: no\r\n",
			HTTP1_NO_LENGTH);
	http_write(call->http, &envelope, sizeof(envelope));
	http_write(call->http, text, size);
}

static void put_json(struct call *call, uint8_t flags, json_t *message)
{
	AUTO_FREE char *text = json_dumps(message, JSON_FLAGS);

	json_decref(message);
	put_envelope(call, flags, text, text ? strlen(text) : 0);
}

void reply_message(struct call *call, json_t *message)
{
	put_json(call, 0, message);
}

void reply_message_text(struct call *call, const char *text, size_t size)
{
	put_envelope(call, 0, text, size);
}

int reply_end(struct call *call, struct error *err)
{
	put_json(call, END_OF_STREAM, json_object());
	return http_end(call->http, err);
}

int reply_status(const struct error *err)
{
	static const int statuses[] = {
		[VMM_ERROR_INVALID] = HTTP_STATUS_BAD_REQUEST,
		[VMM_ERROR_NOT_FOUND] = HTTP_STATUS_NOT_FOUND,
		[VMM_ERROR_EXISTS] = HTTP_STATUS_CONFLICT,
		[VMM_ERROR_STATE] = HTTP_STATUS_CONFLICT,
		[VMM_ERROR_TIMEOUT] = HTTP_STATUS_GATEWAY_TIMEOUT,
		[VMM_ERROR_CANNOT_RUN] = HTTP_STATUS_BAD_REQUEST,
		[VMM_ERROR_NO_COMMAND] = HTTP_STATUS_BAD_REQUEST,
		[VMM_ERROR_NO_FILE] = HTTP_STATUS_NOT_FOUND,
		[VMM_ERROR_DENIED] = HTTP_STATUS_FORBIDDEN,
		[VMM_ERROR_NO_ROOM] = HTTP_STATUS_INSUFFICIENT_STORAGE,
	};
	int status = (size_t)err->code < ARRAY_LEN(statuses) ? statuses[err->code] : err->code;

	return status >= HTTP_STATUS_BAD_REQUEST ? status : HTTP_STATUS_INTERNAL_SERVER_ERROR;
}

static const char *name_code(int status)
{
	static const struct {
		int status;
		const char *name;
	} codes[] = {
		{ HTTP_STATUS_BAD_REQUEST, "invalid_argument" },
		{ HTTP_STATUS_UNAUTHORIZED, "unauthenticated" },
		{ HTTP_STATUS_FORBIDDEN, "permission_denied" },
		{ HTTP_STATUS_NOT_FOUND, "not_found" },
		{ HTTP_STATUS_REQUEST_TIMEOUT, "deadline_exceeded" },
		{ HTTP_STATUS_CONFLICT, "already_exists" },
		{ HTTP_STATUS_PAYLOAD_TOO_LARGE, "resource_exhausted" },
		{ HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE, "unimplemented" },
		{ HTTP_STATUS_TOO_MANY_REQUESTS, "resource_exhausted" },
		{ HTTP_STATUS_NOT_IMPLEMENTED, "unimplemented" },
		{ HTTP_STATUS_BAD_GATEWAY, "unavailable" },
		{ HTTP_STATUS_GATEWAY_TIMEOUT, "deadline_exceeded" },
		{ HTTP_STATUS_INSUFFICIENT_STORAGE, "resource_exhausted" },
	};

	FOR_EACH (code, codes)
		if (code->status == status)
			return code->name;
	return "internal";
}

/* The SDK retries errors unless it is told not to, and only a 429 may pass so soon. */
static const char *headers_for(int status)
{
	return status == HTTP_STATUS_UNAUTHORIZED	 ? "WWW-Authenticate: Bearer\r\n"
	       : status == HTTP_STATUS_TOO_MANY_REQUESTS ? ""
							 : "Should-Retry: false\r\n";
}

void reply_failure(struct call *call, const struct error *failure)
{
	struct http *http = call->http;
	int status = reply_status(failure);
	json_t *code =
		call->style == CALL_PLAIN ? json_integer(status) : json_string(name_code(status));
	json_auto_t *error =
		json_pack("{so so}", "code", code, "message", json_text(failure->text));
	struct error ignored;

	if (status == HTTP_STATUS_CLIENT_LEFT || (http->status && call->style != CALL_STREAM)) {
		http->status = http->status ?: status;
		http->is_last = true;
	} else if (call->style == CALL_STREAM) {
		put_json(call, END_OF_STREAM, json_pack("{sO}", "error", error));
		http_end(http, &ignored);
	} else {
		send_json(call, status, headers_for(status), json_incref(error), &ignored);
	}
}

/* Returns the number of bytes read, which is less than SIZE only at the end of the body. */
static ssize_t read_up_to(struct call *call, char *data, size_t size, uint64_t deadline_ns,
			  struct error *err)
{
	size_t done = 0;

	for (ssize_t more = 1; more && done < size; done += (size_t)more)
		if ((more = http_read(call->http, data + done, size - done, deadline_ns, err)) < 0)
			return -1;
	return (ssize_t)done;
}

static int refuse_size(struct error *err)
{
	return fail_as(err, HTTP_STATUS_PAYLOAD_TOO_LARGE,
		       "the message is too large; the limit is %lu MiB",
		       SERVER_MAX_MESSAGE_BYTES / MIB);
}

static int take_body(struct call *call, const char *text, size_t size, struct error *err)
{
	json_decref(call->body);
	call->body = size ? members_parse(text, size, err) : json_object();
	return call->body ? 0 : -1;
}

int reply_read_body(struct call *call, struct error *err)
{
	uint64_t length = call->http->request.length;

	if (length != HTTP1_NO_LENGTH && length > SERVER_MAX_MESSAGE_BYTES)
		return refuse_size(err);
	size_t capacity = MIN(length, SERVER_MAX_MESSAGE_BYTES) + 1;
	AUTO_FREE char *text = malloc(capacity);
	if (!text)
		return fail(err, "out of memory");
	ssize_t size =
		read_up_to(call, text, capacity, clock_after_ms(call->http->peer->timeout_ms), err);
	return size < 0			  ? -1
	       : (size_t)size == capacity ? refuse_size(err)
					  : take_body(call, text, (size_t)size, err);
}

int reply_read_message(struct call *call, uint64_t timeout_ms, struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(timeout_ms);
	struct envelope envelope = { 0 };
	ssize_t head = read_up_to(call, (char *)&envelope, sizeof(envelope), deadline_ns, err);
	size_t wanted = ntohl(envelope.size);

	if (head <= 0)
		return (int)head;
	if (envelope.flags)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "the message is compressed, or has no envelope");
	if (wanted > SERVER_MAX_MESSAGE_BYTES)
		return refuse_size(err);
	AUTO_FREE char *text = malloc(wanted + 1);
	ssize_t size = text ? read_up_to(call, text, wanted, deadline_ns, err)
			    : fail(err, "out of memory");
	if (size < 0)
		return -1;
	if (head != sizeof(envelope) || (size_t)size != wanted)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "the message is cut short");
	return take_body(call, text, wanted, err) ?: 1;
}

int reply_read_count(const struct call *call, const char *name, uint64_t least, uint64_t most,
		     uint64_t *count, struct error *err)
{
	const char *text = http_parameter(call->http, name);

	return text && (!text_to_number(text, most, count) || *count < least)
		       ? fail_as(err, HTTP_STATUS_BAD_REQUEST,
				 "%s must be a whole number from %lu to %lu", name, least, most)
		       : 0;
}
