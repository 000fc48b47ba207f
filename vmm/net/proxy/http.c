#include "http.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

static struct http *http_of(const http_parser *parser)
{
	return parser->data;
}

static struct http_message *message_of(http_parser *parser)
{
	return CONTAINER_OF(parser, struct http_message, parser);
}

static void expect(struct http *http, struct http_message *message)
{
	http_parser_init(&message->parser,
			 message == &http->request ? HTTP_REQUEST : HTTP_RESPONSE);
	message->parser.data = http;
	message->part = PART_FIRST;
	buffer_free(&message->head);
}

void http_open(struct http *http, const struct gateway_message *terms, uint64_t secrets,
	       struct withheld *withheld, struct buffer *to_server, struct buffer *to_guest)
{
	*http = (struct http){ .terms = terms,
			       .secrets = secrets,
			       .masked = secrets | terms->secrets,
			       .withheld = withheld,
			       .request.out = to_server,
			       .response.out = to_guest };
	expect(http, &http->request);
	expect(http, &http->response);
}

/* The parser bounds a head's size. Trailers are dropped. */
static int collect(http_parser *parser, unsigned part, const char *data, size_t size)
{
	struct http_message *message = message_of(parser);

	if (message->part == PART_BODY)
		return 0;
	for (size_t i = 0; i < size; i++)
		if (iscntrl((uint8_t)data[i]) && data[i] != '\t')
			return fail(http_of(parser)->err, "its HTTP had a control character");
	buffer_push(&message->head, "", part != message->part);
	buffer_push(&message->head, data, size);
	message->part = part;
	return 0;
}

static int hear_first(http_parser *parser, const char *data, size_t size)
{
	return collect(parser, PART_FIRST, data, size);
}

static int hear_name(http_parser *parser, const char *data, size_t size)
{
	return collect(parser, PART_NAME, data, size);
}

static int hear_value(http_parser *parser, const char *data, size_t size)
{
	return collect(parser, PART_VALUE, data, size);
}

static int hear_head(http_parser *parser)
{
	collect(parser, PART_BODY, "", 0);
	parser->upgrade = false; /* that is for the response to say */
	return parser->type == HTTP_REQUEST ? request_write_head(http_of(parser))
					    : response_write_head(http_of(parser));
}

static int hear_body(http_parser *parser, const char *data, size_t size)
{
	struct http *http = http_of(parser);

	if (parser->type == HTTP_RESPONSE) {
		response_write_body(http, data, size);
		return 0;
	}
	if (http->secrets)
		withheld_scan_body(http->withheld, data, size);
	http_write_body(&http->request, data, size);
	return 0;
}

static bool is_chunked(const struct http_message *message)
{
	return (message->parser.flags & (F_CHUNKED | F_SKIPBODY)) == F_CHUNKED;
}

static int hear_end(http_parser *parser)
{
	struct http_message *message = message_of(parser);

	if (parser->type == HTTP_RESPONSE)
		response_end_body(http_of(parser));
	if (is_chunked(message) && !message->is_replaced)
		buffer_print(message->out, "0\r\n\r\n");
	message->is_done = parser->type == HTTP_REQUEST || parser->status_code >= HTTP_STATUS_OK;
	http_parser_pause(parser, true);
	return 0;
}

static const http_parser_settings callbacks = {
	.on_url = hear_first,
	.on_status = hear_first,
	.on_header_field = hear_name,
	.on_header_value = hear_value,
	.on_headers_complete = hear_head,
	.on_body = hear_body,
	.on_message_complete = hear_end,
};

/* Goes as far as the end of one message. */
static int parse(struct http *http, struct http_message *message, struct buffer *input)
{
	http_parser *parser = &message->parser;

	http->err->text[0] = '\0';
	http->blame = message == &http->request ? END_REFUSED : END_FAILED;
	buffer_drop(input, http_parser_execute(parser, &callbacks, input->data, input->size));
	if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED)
		expect(http, message);
	if (HTTP_PARSER_ERRNO(parser) == HPE_OK)
		return 0;
	return http->err->text[0] ? -1
				  : fail(http->err, "its HTTP %s was malformed (%s)",
					 message == &http->request ? "request" : "response",
					 http_errno_description(HTTP_PARSER_ERRNO(parser)));
}

static int pump_websocket(struct http *http, struct buffer *from_guest, struct buffer *from_server)
{
	AUTO_FREE_BUFFER struct buffer frames = { 0 };

	if (http->secrets)
		withheld_scan_frames(http->withheld,
				     (struct iovec){ from_guest->data, from_guest->size });
	buffer_move(http->request.out, from_guest);
	buffer_move(http->masked ? &frames : http->response.out, from_server);
	http->blame = END_FAILED;
	return websocket_push(&http->websocket, http->masked,
			      (struct iovec){ frames.data, frames.size }, http->response.out,
			      http->err);
}

int http_pump(struct http *http, struct buffer *from_guest, struct buffer *from_server,
	      struct error *err)
{
	http->err = err;
	while (!http->is_upgraded) {
		if (http->request.is_done && http->response.is_done) {
			http->request.is_done = http->response.is_done = false;
			http->exchange = (struct http_exchange){ 0 };
		}
		bool is_guests_turn = from_guest->size && !http->request.is_done;
		if (!is_guests_turn && !from_server->size)
			return 0;
		if ((is_guests_turn ? parse(http, &http->request, from_guest)
				    : parse(http, &http->response, from_server)) < 0)
			return -1;
	}
	return pump_websocket(http, from_guest, from_server);
}

void http_explain(struct http *http, const struct error *why)
{
	enum http_status status =
		http->blame == END_REFUSED ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY;
	char text[TEXT_MESSAGE_BYTES] = "vmm has ended this connection: ";

	text_append_escaped(text, sizeof(text), why->text, strlen(why->text));
	if (!http->exchange.is_answered)
		buffer_print(http->response.out,
			     "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			     "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n%s\n",
			     status, http_status_str(status), strlen(text) + 1, text);
}

/*
 * A response that was cut short does not get what was held of it. One that has no length of its own
 * ends here, but a guest could make a server stop in the middle of a secret by hanging up.
 */
int http_end(struct http *http, bool was_asked, struct error *err)
{
	bool has_length = http->response.parser.flags & (F_CHUNKED | F_CONTENTLENGTH);

	if (was_asked && !has_length && http->secrets && http->body.held.size)
		return fail(err,
			    "the guest hung up first, so the response's last line may be a part "
			    "of a secret, and was left out");
	if (!http->is_upgraded)
		http_parser_execute(&http->response.parser, &callbacks, NULL, 0);
	mask_discard(&http->body);
	return 0;
}

void http_close(struct http *http)
{
	buffer_free(&http->request.head);
	buffer_free(&http->response.head);
	mask_discard(&http->body);
	websocket_close(&http->websocket);
}

bool http_next_header(const struct http_message *message, struct http_header *header)
{
	const char *end = message->head.data + message->head.size;
	const char *last = header->value ?: message->head.data;

	header->name = last + strlen(last) + 1;
	header->value = header->name < end ? header->name + strlen(header->name) + 1 : end;
	return header->value < end;
}

bool http_header_is(const struct http_header *header, const char *name)
{
	return strcasecmp(header->name, name) == 0;
}

bool http_header_says(const struct http_header *header, const char *word)
{
	const char *value = header->value;
	size_t size = strlen(word);

	return strncasecmp(value, word, size) == 0 && !value[size + strspn(value + size, " \t")];
}

void http_write_body(struct http_message *message, const char *data, size_t size)
{
	if (size && is_chunked(message))
		buffer_print(message->out, "%zx\r\n", size);
	buffer_push(message->out, data, size);
	if (size && is_chunked(message))
		buffer_print(message->out, "\r\n");
}
