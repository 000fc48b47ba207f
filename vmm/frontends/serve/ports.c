/*
 * Forwards HTTP and WebSocket to a port in a sandbox. Each request has its own connection there.
 * The server writes the request, but never reads the response: the jailed vmm-port does.
 */
#include <unistd.h>

#include "auth.h"
#include "clock.h"
#include "fd.h"
#include "port_response.h"
#include "text_stream.h"

static const struct jail_program parser_program = { PORT_PARSER_EXECUTABLE,
						    "the parser of the port's response",
						    sizeof(struct port_message),
						    .min_message_bytes = PORT_MESSAGE_BYTES(0) };

struct tunnel {
	struct call *call;
	struct jail *jail;
	struct vmm_task *task;
	int input; /* -1 once the guest has stopped reading */
	bool is_input_ready, is_client_ready;
	struct port_response response;
};

/* A parser that is in the middle of a response cannot serve the next request. */
static void close_tunnel(struct tunnel *tunnel)
{
	if (!tunnel->response.has_ended)
		jail_end(tunnel->jail);
	vmm_task_free(tunnel->task);
	fd_close(&tunnel->input);
}

/* A parser serves only one sandbox, so a guest that takes it over sees no other's responses. */
static int start_parser(struct call *call, struct error *err)
{
	struct port_parser *parser = call->parser;
	struct port_message unused;

	if (parser->jail.is_running && strcmp(parser->sandbox_id, call->sandbox.id) == 0)
		return 0;
	jail_end(&parser->jail);
	snprintf(parser->sandbox_id, sizeof(parser->sandbox_id), "%s", call->sandbox.id);
	if (jail_start(&parser->jail, &parser_program, err) < 0 ||
	    jail_configure(&parser->jail, call->server->config.jail == VMM_JAIL_STRICT, NULL, 0,
			   NULL, 0, err) < 0)
		return -1;
	return jail_wait(&parser->jail, CLOCK_NEVER, -1, &unused, err) == JAIL_SEALED ? 0 : -1;
}

/* Waits for the parser, for room in INPUT, or for CLIENT_EVENTS. It flushes before it blocks. */
static int await(struct tunnel *tunnel, int input, short client_events, bool may_block,
		 struct error *err)
{
	struct http *http = tunnel->call->http;
	struct pollset set;

	pollset_clear(&set);
	jail_poll(tunnel->jail, &set);
	pollset_add(&set, input, POLLOUT, &tunnel->is_input_ready);
	pollset_add(&set, http->peer->fd, client_events, &tunnel->is_client_ready);
	if (!may_block)
		pollset_add_deadline(&set, 0);
	if ((poll(set.fds, set.count, 0) == 0 || ferror(http->peer->out)) &&
	    http_flush(http, err) < 0)
		return -1;
	pollset_wait(&set);
	return 0;
}

/* The guest's connection has ended. Its task says whether it had ever been open. */
static int check_task(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	struct vmm_result result = { .size = sizeof(result) };

	if (http_flush(http, err) < 0 ||
	    peer_await(http->peer, vmm_task_fd(tunnel->task), POLLIN, CLOCK_NEVER) < 0)
		return http_client_left(err);
	if (LIBVMM(err, vmm_task_wait, tunnel->task, &result) < 0)
		return -1;
	return result.status
		       ? fail_as(err, HTTP_STATUS_BAD_GATEWAY,
				 "the sandbox runs, but its port is not open: %s", result.reason)
		       : 0;
}

static int forward_head(struct http *http, struct port_response *response, struct error *err)
{
	bool switches = response->status == HTTP_STATUS_SWITCHING_PROTOCOLS;

	if (switches &&
	    (!http->wants_upgrade ||
	     !text_append(response->headers, PORT_MAX_HEAD_BYTES, "Connection: Upgrade\r\n")))
		return fail_as(err, HTTP_STATUS_BAD_GATEWAY,
			       "the port has switched protocols unasked");
	http_begin(http, response->status, response->headers, response->length);
	return 0;
}

/* Handles the parser's next message, if await() has found one. */
static int receive(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	struct port_message message;
	enum jail_event event = jail_receive(tunnel->jail, &message, err);
	size_t size = tunnel->jail->message_bytes - PORT_MESSAGE_BYTES(0);

	if (event == JAIL_REFUSED)
		jail_log_refusal(tunnel->jail, err);
	if (event == JAIL_FAILED) {
		err->code = HTTP_STATUS_BAD_GATEWAY;
		return fail_within(err, "the response from the sandbox's port ");
	}
	if (event != JAIL_MESSAGE)
		return event < 0 ? -1 : 0;
	if (!port_response_add(&tunnel->response, &message, size)) {
		jail_end(tunnel->jail);
		return fail_as(err, HTTP_STATUS_BAD_GATEWAY,
			       "the response from the sandbox's port has a bad status or head");
	}
	if (message.kind == PORT_BODY)
		http_write(http, message.data, size);
	if (message.kind == PORT_HEAD)
		return forward_head(http, &tunnel->response, err);
	return message.kind == PORT_EOF ? check_task(tunnel, err) : 0;
}

static bool takes_input(const struct tunnel *tunnel)
{
	return tunnel->input >= 0 && !tunnel->response.has_ended;
}

/* A guest may respond before it has read all, so the response is forwarded while this waits. */
static int send_in(struct tunnel *tunnel, const char *data, size_t size, struct error *err)
{
	while (size && takes_input(tunnel)) {
		ssize_t written = write(tunnel->input, data, size);

		data += MAX(written, 0);
		size -= (size_t)MAX(written, 0);
		if (written >= 0)
			continue;
		if (errno != EAGAIN)
			fd_close(&tunnel->input);
		else if (await(tunnel, tunnel->input, POLLRDHUP, true, err) < 0 ||
			 receive(tunnel, err) < 0)
			return -1;
		else if (tunnel->is_client_ready)
			return http_client_left(err);
	}
	return 0;
}

/* An application in the guest may use X-API-Key or Authorization too, so the value decides. */
static bool is_credential(const struct call *call, const struct http1_header *header)
{
	char claim[AUTH_TOKEN_BYTES];

	return strncasecmp(header->name, "E2b-", strlen("E2b-")) == 0 ||
	       auth_is_key(call->server, header->value) ||
	       auth_check_token(call->server, AUTH_ACCESS, call->sandbox.name, header->value,
				claim);
}

static int send_head(struct tunnel *tunnel, struct error *err)
{
	const struct http *http = tunnel->call->http;
	AUTO_FREE char *text = NULL;
	size_t size;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &size);

	if (!out)
		return fail(err, "out of memory");
	fprintf(out, "%s %s HTTP/1.1\r\n", http->method, http->target);
	FOR_EACH_HEADER (header, &http->request)
		if (!port_is_hop_header(header.name) && !is_credential(tunnel->call, &header))
			fprintf(out, "%s: %s\r\n", header.name, header.value);
	if (http->request.is_chunked)
		fputs("Transfer-Encoding: chunked\r\n", out);
	else if (http_header(http, "Content-Length"))
		fprintf(out, "Content-Length: %lu\r\n", http->request.length);
	fprintf(out, "Connection: %s\r\n\r\n", http->wants_upgrade ? "Upgrade" : "close");
	return ferror(out) ? fail(err, "out of memory") : send_in(tunnel, text, size, err);
}

static int send_body(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	bool is_chunked = http->request.is_chunked;
	struct http1_frame frame;
	char data[64 * KIB];

	for (ssize_t size = 1; size && takes_input(tunnel);) {
		size = http_read(http, data, sizeof(data), clock_after_ms(http->peer->timeout_ms),
				 err);
		if (size < 0)
			return -1;
		http1_frame(&frame, is_chunked, data, (size_t)size);
		FOR_EACH (part, frame.parts)
			if (send_in(tunnel, part->iov_base, part->iov_len, err) < 0)
				return -1;
	}
	return is_chunked ? send_in(tunnel, HTTP1_LAST_CHUNK, strlen(HTTP1_LAST_CHUNK), err) : 0;
}

/* After a 101, whatever the client sends goes to the guest as it is. */
static int forward_response(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	struct peer *peer = http->peer;

	while (!tunnel->response.has_ended) {
		bool is_raw = http->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
		ssize_t size = is_raw ? peer_fill(peer, 0) : 0;

		if (is_raw && (!size || (size < 0 && errno != ETIMEDOUT)))
			return http_client_left(err);
		if (size > 0) {
			peer->start = peer->end;
			if (send_in(tunnel, peer->buffer + peer->end - size, (size_t)size, err) < 0)
				return -1;
		}
		if (tunnel->response.has_ended)
			break;
		if (await(tunnel, -1, is_raw ? POLLIN : POLLRDHUP, size <= 0, err) < 0 ||
		    receive(tunnel, err) < 0)
			return -1;
		if (!is_raw && tunnel->is_client_ready)
			return http_client_left(err);
	}
	return http_end(http, err);
}

int ports_forward(struct call *call, uint16_t port, struct error *err)
{
	const struct port_request request = { call->http->omits_body };
	__attribute__((cleanup(close_tunnel))) struct tunnel tunnel = {
		call, &call->parser->jail, .input = -1, .response.is_head = request.is_head
	};

	if (LIBVMM(err, vmm_dial, call->sandbox.handle, port, &tunnel.task) < 0 ||
	    start_parser(call, err) < 0)
		return -1;
	jail_send(tunnel.jail, &request, sizeof(request),
		  &(int){ vmm_task_take_stream(tunnel.task, STDOUT_FILENO) }, 1);
	close(vmm_task_take_stream(tunnel.task, STDERR_FILENO));
	tunnel.input = vmm_task_take_stream(tunnel.task, STDIN_FILENO);
	if (fd_set_nonblocking(tunnel.input) < 0)
		return fail_errno(err, "cannot set up a pipe");
	if (send_head(&tunnel, err) == 0 && send_body(&tunnel, err) == 0 &&
	    forward_response(&tunnel, err) == 0)
		return 0;
	if (err->code == VMM_ERROR_GUEST)
		err->code = HTTP_STATUS_BAD_GATEWAY;
	return -1;
}
