/*
 * The routes that send input to a process. To keep the order, each responds only once the sandbox
 * has taken it.
 */
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "reply.h"

#define STREAM_TIMEOUT_MS 120000 /* an SDK sends a keepalive every 50 s */

struct feed {
	struct vmm_task *task;
	int input;
};

#define AUTO_CLOSE_FEED __attribute__((cleanup(close_feed)))

static void close_feed(struct feed *feed)
{
	vmm_task_free(feed->task);
	fd_close(&feed->input);
}

static int open_feed(const struct call *call, const json_t *message, unsigned flags,
		     struct feed *feed, struct error *err)
{
	uint64_t id;

	if (process_select(message, &id, err) < 0 ||
	    LIBVMM(err, vmm_feed, call->sandbox.handle, id, flags, &feed->task) < 0)
		return -1;
	feed->input = vmm_task_take_stream(feed->task, STDIN_FILENO);
	return fd_set_nonblocking(feed->input) < 0 ? fail_errno(err, "cannot set up a pipe") : 0;
}

static int pass_input(const struct call *call, const json_t *message, const struct feed *feed,
		      struct error *err)
{
	struct iovec bytes = { 0 };
	json_t *input = NULL;
	int result = member_object(message, "input", &input, err)
			     ?: member_bytes(input, member_find(input, "pty") ? "pty" : "stdin",
					     &bytes, err);

	if (result == 0 &&
	    peer_pass_on(call->http->peer, feed->input, bytes.iov_base, bytes.iov_len) < 0)
		result = errno == EPIPE ? fail_as(err, HTTP_STATUS_NOT_FOUND,
						  "the process takes no more input")
					: http_client_left(err);
	free(bytes.iov_base);
	return result;
}

static int finish(const struct call *call, struct feed *feed, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };

	fd_close(&feed->input);
	return peer_await(call->http->peer, vmm_task_fd(feed->task), POLLIN, CLOCK_NEVER) < 0
		       ? http_client_left(err)
		       : LIBVMM(err, vmm_task_wait, feed->task, &result);
}

int input_send(struct call *call, struct error *err)
{
	AUTO_CLOSE_FEED struct feed feed = { NULL, -1 };

	if (open_feed(call, call->body, 0, &feed, err) < 0 ||
	    pass_input(call, call->body, &feed, err) < 0 || finish(call, &feed, err) < 0)
		return -1;
	return reply_nothing(call, err);
}

int input_stream(struct call *call, struct error *err)
{
	AUTO_CLOSE_FEED struct feed feed = { NULL, -1 };
	int result = open_feed(call, json_object_get(call->body, "start"), 0, &feed, err);

	while (result == 0 && (result = reply_read_message(call, STREAM_TIMEOUT_MS, err)) > 0)
		result = pass_input(call, json_object_get(call->body, "data"), &feed, err);
	if (result < 0 || finish(call, &feed, err) < 0)
		return -1;
	reply_message(call, json_object());
	return reply_end(call, err);
}

int input_close(struct call *call, struct error *err)
{
	AUTO_CLOSE_FEED struct feed feed = { NULL, -1 };

	if (open_feed(call, call->body, VMM_FEED_LAST, &feed, err) < 0 ||
	    finish(call, &feed, err) < 0)
		return -1;
	return reply_nothing(call, err);
}

int input_resize(struct call *call, struct error *err)
{
	AUTO_CLOSE_FEED struct feed feed = { NULL, -1 };
	uint64_t rows = 0, columns = 0;

	if (process_read_size(call->body, &rows, &columns, err) < 0 ||
	    open_feed(call, call->body, 0, &feed, err) < 0)
		return -1;
	vmm_task_resize(feed.task, (uint16_t)rows, (uint16_t)columns);
	return finish(call, &feed, err) ?: reply_nothing(call, err);
}
