/* HTTP and WebSocket to a port in a sandbox. Each request has a connection of its own there. */
#include <poll.h>
#include <unistd.h>

#include "answer.h"
#include "auth.h"
#include "clock.h"
#include "fd.h"
#include "text_stream.h"

#define CHUNK_BYTES (64 * KIB)

struct tunnel {
	struct call *call;
	struct vmm_task *task;
	int input, output;
	bool is_answered; /* before all of the request had been taken */
	struct answer answer;
};

static void close_tunnel(struct tunnel *tunnel)
{
	vmm_task_free(tunnel->task);
	fd_close(&tunnel->input);
	fd_close(&tunnel->output);
}

static int send_in(struct tunnel *tunnel, const char *data, size_t size, struct error *err)
{
	while (size && !tunnel->is_answered) {
		struct pollfd wanted[] = { { tunnel->input, POLLOUT, 0 },
					   { tunnel->output, POLLIN, 0 },
					   { tunnel->call->http->peer->fd, POLLRDHUP, 0 } };

		if (poll(wanted, ARRAY_LEN(wanted), -1) < 0 || wanted[2].revents)
			return http_client_left(err);
		ssize_t written = wanted[0].revents ? write(tunnel->input, data, size) : -1;
		tunnel->is_answered = written < 0 && (!wanted[0].revents || errno != EAGAIN);
		data += MAX(written, 0);
		size -= (size_t)MAX(written, 0);
	}
	return 0;
}

/* An application in the guest may have a use of its own for a header with one of these names. */
static bool is_ours(const struct call *call, const struct http_pair *header)
{
	char claim[AUTH_TOKEN_BYTES];

	return strncasecmp(header->name, "E2b-", strlen("E2b-")) == 0 ||
	       auth_is_key(call->server, header->value) ||
	       auth_check_token(call->server, AUTH_ACCESS, call->box.name, header->value, claim);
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
	FOR_EACH_PAIR (header, &http->headers)
		if (!answer_is_hop_header(header->name) && !is_ours(tunnel->call, header))
			fprintf(out, "%s: %s\r\n", header->name, header->value);
	if (http->length == HTTP_NO_LENGTH)
		fputs("Transfer-Encoding: chunked\r\n", out);
	else if (http_header(http, "Content-Length"))
		fprintf(out, "Content-Length: %lu\r\n", http->length);
	fprintf(out, "Connection: %s\r\n\r\n", http->parser.upgrade ? "Upgrade" : "close");
	return ferror(out) ? fail(err, "out of memory") : send_in(tunnel, text, size, err);
}

static int send_body(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	bool is_chunked = http->length == HTTP_NO_LENGTH;
	char data[CHUNK_BYTES], line[32];

	for (ssize_t size = 1; size && !tunnel->is_answered;) {
		size = http_read(http, data, sizeof(data), clock_after_ms(http->peer->timeout_ms),
				 err);
		snprintf(line, sizeof(line), "%zx\r\n", (size_t)size);
		if (size < 0 || (is_chunked && send_in(tunnel, line, strlen(line), err) < 0) ||
		    send_in(tunnel, data, (size_t)size, err) < 0 ||
		    (is_chunked && send_in(tunnel, "\r\n", strlen("\r\n"), err) < 0))
			return -1;
	}
	return 0;
}

static ssize_t receive(void *context, void *data, size_t capacity, struct error *err)
{
	struct tunnel *tunnel = context;
	struct http *http = tunnel->call->http;
	struct vmm_result result = { .size = sizeof(result) };

	if (http_flush(http, err) < 0 ||
	    peer_await(http->peer, tunnel->output, POLLIN, CLOCK_NEVER) < 0)
		return http_client_left(err);
	ssize_t size = read(tunnel->output, data, capacity);
	if (size > 0)
		return size;
	if (peer_await(http->peer, vmm_task_fd(tunnel->task), POLLIN, CLOCK_NEVER) < 0)
		return http_client_left(err);
	if (LIBVMM(err, vmm_task_wait, tunnel->task, &result) < 0)
		return -1;
	return result.status
		       ? fail_as(err, HTTP_STATUS_BAD_GATEWAY,
				 "the sandbox runs, but its port is not open: %s", result.reason)
		       : 0;
}

static int pass_piece(struct tunnel *tunnel, struct error *err)
{
	const char *data;
	ssize_t size = answer_read(&tunnel->answer, &data, err);

	if (size > 0)
		fwrite(data, 1, (size_t)size, tunnel->call->http->peer->out);
	return size <= 0 ? (int)size : http_flush(tunnel->call->http, err) ?: 1;
}

/* From here on it is no longer HTTP, and the connection serves nothing else. */
static int join(struct tunnel *tunnel, struct error *err)
{
	struct peer *peer = tunnel->call->http->peer;
	struct answer *answer = &tunnel->answer;
	int result = http_flush(tunnel->call->http, err) ?: 1;

	while (result > 0) {
		ssize_t waiting = peer_fill(peer, 0);
		bool is_buffered = answer->start < answer->end;
		struct pollfd wanted[] = { { waiting > 0 ? tunnel->input : -1, POLLOUT, 0 },
					   { tunnel->output, POLLIN, 0 },
					   { peer->fd, waiting > 0 ? POLLRDHUP : POLLIN, 0 } };

		if (!waiting || (waiting < 0 && errno != ETIMEDOUT) ||
		    poll(wanted, ARRAY_LEN(wanted), is_buffered ? 0 : -1) < 0)
			return 0;
		if (wanted[0].revents) {
			ssize_t written =
				write(tunnel->input, peer->buffer + peer->start, (size_t)waiting);

			peer->start += (size_t)(written >= 0	  ? written
						: errno == EAGAIN ? 0
								  : waiting);
		} else if (waiting > 0 && wanted[2].revents) {
			return 0;
		}
		if (wanted[1].revents || is_buffered)
			result = pass_piece(tunnel, err);
	}
	return result;
}

static int pass_answer(struct tunnel *tunnel, struct error *err)
{
	struct http *http = tunnel->call->http;
	struct answer *answer = &tunnel->answer;
	bool switches = answer->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	const char *data;
	ssize_t size = 0;

	if (switches &&
	    (!http->parser.upgrade ||
	     !text_append(answer->headers, sizeof(answer->headers), "Connection: Upgrade\r\n")))
		return fail_as(err, HTTP_STATUS_BAD_GATEWAY,
			       "the port has switched protocols unasked");
	http->is_last |= switches;
	http_begin(http, answer->status, answer->headers, answer->length);
	if (switches)
		return join(tunnel, err);
	while (!http->omits_body && !ferror(http->peer->out) &&
	       (size = answer_read(answer, &data, err)) > 0)
		http_write(http, data, (size_t)size);
	return size < 0 ? -1 : http_end(http, err);
}

int ports_forward(struct call *call, uint16_t port, struct error *err)
{
	__attribute__((cleanup(close_tunnel))) struct tunnel tunnel = {
		call, .input = -1, .output = -1, .answer = { .source = receive, .context = &tunnel }
	};

	if (LIBVMM(err, vmm_dial, call->box.sandbox, port, &tunnel.task) < 0)
		return -1;
	tunnel.input = vmm_task_take_stream(tunnel.task, STDIN_FILENO);
	tunnel.output = vmm_task_take_stream(tunnel.task, STDOUT_FILENO);
	close(vmm_task_take_stream(tunnel.task, STDERR_FILENO));
	if (fd_set_nonblocking(tunnel.input) < 0)
		return fail_errno(err, "cannot set up a pipe");
	if (send_head(&tunnel, err) == 0 && send_body(&tunnel, err) == 0 &&
	    answer_read_head(&tunnel.answer, err) == 0)
		return pass_answer(&tunnel, err);
	if (err->code == VMM_ERROR_GUEST)
		err->code = HTTP_STATUS_BAD_GATEWAY;
	return -1;
}
