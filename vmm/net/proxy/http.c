#include "http.h"

#include "http_request.h"
#include "http_response.h"
#include "text.h"

#define MAX_HEAD_BYTES (80 * KIB)

void http_open(struct http *http, const struct flow_spec *spec, uint64_t secrets,
	       struct withheld *withheld, struct buffer *to_server, struct buffer *to_guest)
{
	*http = (struct http){ .spec = spec,
			       .secrets = secrets,
			       .masked = secrets | spec->secrets,
			       .withheld = withheld,
			       .request.out = to_server,
			       .response.out = to_guest };
}

/* Consumes INPUT as far as the end of one message. */
static int parse(struct http *http, struct http_message *message, struct buffer *input,
		 struct error *err)
{
	bool is_request = message == &http->request;
	struct iovec rest = { input->data, input->size }, body;
	int event;

	http->blame = is_request ? END_REFUSED : END_FAILED;
	http->response.reader.answers_head = http->exchange.is_head;
	if (!message->head.memory)
		http1_expect(&message->reader, is_request ? HTTP_REQUEST : HTTP_RESPONSE,
			     buffer_reserve(&message->head, MAX_HEAD_BYTES), MAX_HEAD_BYTES);
	do {
		event = http1_read(&message->reader, &rest, &body, err);
		if (event < 0)
			return fail_within(err, "its HTTP %s was malformed: ",
					   is_request ? "request" : "response");
		if ((is_request ? request_forward : response_forward)(http, (enum http1_event)event,
								      body, err) < 0)
			return -1;
	} while (event != HTTP1_MORE && event != HTTP1_END);
	if (event == HTTP1_END)
		buffer_free(&message->head);
	buffer_drop(input, input->size - rest.iov_len);
	return 0;
}

static int pump_websocket(struct http *http, struct buffer *from_guest, struct buffer *from_server,
			  struct error *err)
{
	AUTO_FREE_BUFFER struct buffer frames = { 0 };

	if (http->secrets)
		withheld_scan_frames(http->withheld,
				     (struct iovec){ from_guest->data, from_guest->size });
	buffer_move(http->request.out, from_guest);
	buffer_move(http->masked ? &frames : http->response.out, from_server);
	http->blame = END_FAILED;
	return websocket_push(&http->websocket, http->masked,
			      (struct iovec){ frames.data, frames.size }, http->response.out, err);
}

int http_pump(struct http *http, struct buffer *from_guest, struct buffer *from_server,
	      struct error *err)
{
	while (!http->is_upgraded) {
		if (http->request.is_done && http->response.is_done) {
			http->request.is_done = http->response.is_done = false;
			http->exchange = (struct http_exchange){ 0 };
		}
		bool is_guests_turn = from_guest->size && !http->request.is_done;
		if (!is_guests_turn && !from_server->size)
			return 0;
		if ((is_guests_turn ? parse(http, &http->request, from_guest, err)
				    : parse(http, &http->response, from_server, err)) < 0)
			return -1;
	}
	return pump_websocket(http, from_guest, from_server, err);
}

void http_explain(struct http *http, const struct error *why)
{
	unsigned status =
		http->blame == END_REFUSED ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY;
	char text[TEXT_MESSAGE_BYTES] = "vmm has ended this connection: ";

	text_append_escaped(text, sizeof(text), why->text, strlen(why->text));
	if (!http->exchange.is_answered)
		buffer_print(http->response.out,
			     "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			     "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n%s\n",
			     status, http1_reason(status), strlen(text) + 1, text);
}

/*
 * If a response is cut short, the guest never gets the part that was held back. A response with no
 * length ends here, but a guest could make a server stop in the middle of a secret by hanging up.
 */
int http_end(struct http *http, bool guest_ended_first, struct error *err)
{
	if (!http1_ends_at_eof(&http->response.reader))
		return 0;
	if (guest_ended_first && http->secrets && http->body.held.size)
		return fail(err,
			    "the guest hung up first, so the response's last line may be a part "
			    "of a secret, and was left out");
	return response_forward(http, HTTP1_END, (struct iovec){ 0 }, err);
}

void http_close(struct http *http)
{
	buffer_free(&http->request.head);
	buffer_free(&http->response.head);
	mask_discard(&http->body);
	websocket_close(&http->websocket);
}
