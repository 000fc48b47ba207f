#include "rpc.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "clock.h"
#include "fd.h"
#include "mentions.h"
#include "message.h"
#include "reply.h"
#include "unix_socket.h"

#define ACCEPT_TIMEOUT_MS 30000
#define EXIT_TIMEOUT_MS 10000
#define LONGEST_PAUSE_MS 100
#define MAX_ANSWER_BYTES MIB

void rpc_init(struct rpc *rpc, struct api_listener listener)
{
	rpc->helper = HELPER_NONE;
	rpc->program = HELPER_SUPERVISOR;
	rpc->listener = listener;
	rpc->attached = -1;
}

int rpc_spawn(struct rpc *rpc, const char *helper, struct request request, struct error *err)
{
	char path[PATH_MAX];

	rpc->program = helper;
	if (locate_helper(helper, path, err) < 0)
		return -1;
	return helper_start(&rpc->helper, path, request, err);
}

static bool await_input(int fd, uint64_t deadline_ns)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	for (uint64_t now_ns; (now_ns = clock_now_ns()) < deadline_ns;)
		if (poll(&wanted, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1) > 0)
			return true;
	return false;
}

static void warn(const struct rpc *rpc, const char *message)
{
	if (rpc->listener.warn)
		rpc->listener.warn(rpc->listener.context, message);
}

/* Returns 1 with a reply, 0 if the peer has gone, or -1. */
static int receive(struct rpc *rpc, struct error *err)
{
	struct reply *reply = &rpc->reply;

	do {
		fd_close(&rpc->attached);
		if (message_receive(rpc->helper.socket, reply, sizeof(*reply), &rpc->attached, 1) <=
		    0)
			return 0;
		/* The console and a build's output come from a guest, and are not our messages. */
		if (reply->kind != REPLY_CONSOLE && reply->kind != REPLY_OUTPUT)
			mentions_translate(reply->text, sizeof(reply->text));
		if (reply->kind == REPLY_WARNING || reply->kind == REPLY_OOM_KILLS ||
		    reply->kind == REPLY_REFUSED_FORKS)
			warn(rpc, reply->text);
	} while (reply->kind == REPLY_WARNING);
	/* A new supervisor that refuses the request exits. Wait, so that it is not left behind. */
	if ((reply->kind == REPLY_ERROR || reply->kind == REPLY_ELSEWHERE) && rpc->attached >= 0)
		await_input(rpc->attached, clock_after_ms(EXIT_TIMEOUT_MS));
	return reply->kind == REPLY_ERROR ? fail_as(err, (int)reply->value, "%s", reply->text) : 1;
}

int rpc_receive(struct rpc *rpc, struct error *err)
{
	int result = receive(rpc, err);

	if (result)
		return MIN(result, 0);
	siginfo_t status = helper_reap(&rpc->helper);
	if (status.si_code == CLD_KILLED || status.si_code == CLD_DUMPED)
		return fail_as(err, VMM_ERROR_INTERNAL, "%s was killed by signal %d", rpc->program,
			       status.si_status);
	return fail_as(err, VMM_ERROR_INTERNAL, "%s has died; see `vmm ls`", rpc->program);
}

/* Returns 1 once the request is on its way, or 0 to try again. */
static int deliver(struct rpc *rpc, int sandboxes, struct request request, struct error *err)
{
	AUTO_CLOSE int directory =
		record_open_directory(sandboxes, request_address(request)->name, err);
	struct sockaddr_un address;

	if (directory < 0)
		return -1;
	unix_address_at(&address, directory, RECORD_SOCKET);
	int socket = rpc->helper.socket = unix_connect(&address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	if (socket < 0 && (errno == ENOENT || errno == ECONNREFUSED))
		return rpc_spawn(rpc, HELPER_SUPERVISOR, request, err) < 0 ? -1 : 1;
	if (socket < 0 || fcntl(socket, F_SETFL, 0) < 0)
		return errno == EAGAIN ? 0
				       : fail_errno(err, "cannot reach the supervisor of %s",
						    request_address(request)->name);
	if (request_send(socket, request, err) == 0)
		return 1;
	return errno == EPIPE || errno == ECONNRESET ? 0 : -1;
}

/* Returns 1 once it is accepted, or 0 to try again, as the supervisor may have been exiting. */
static int await_acceptance(struct rpc *rpc, uint64_t deadline_ns, struct error *err)
{
	if (!await_input(rpc->helper.socket, deadline_ns))
		return 0;
	if (rpc->helper.pidfd < 0)
		return receive(rpc, err);
	return rpc_receive(rpc, err) < 0 ? -1 : rpc->reply.kind == REPLY_ACCEPTED;
}

int rpc_connect(struct rpc *rpc, struct request request, struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(ACCEPT_TIMEOUT_MS);
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, err);

	if (sandboxes < 0)
		return -1;
	for (int pause_ms = 1; clock_now_ns() < deadline_ns;
	     pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
		int result = deliver(rpc, sandboxes, request, err);

		if (result > 0)
			result = await_acceptance(rpc, deadline_ns, err);
		/* A new supervisor has forked by now, and our own child has exited. */
		if (result > 0)
			helper_reap(&rpc->helper);
		if (result)
			return MIN(result, 0);
		helper_close(&rpc->helper);
		poll(NULL, 0, pause_ms);
	}
	return fail_as(err, VMM_ERROR_INTERNAL,
		       "the supervisor of %s does not answer; `vmm inspect` gives its process id",
		       request_address(request)->name);
}

/*
 * A spare from before an upgrade may not understand the request, which is not the caller's fault.
 */
int rpc_offer(struct rpc *rpc, const struct sockaddr_un *address, struct request request,
	      struct error *err)
{
	int socket = rpc->helper.socket = unix_connect(address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	bool is_heard = socket >= 0 && fcntl(socket, F_SETFL, 0) == 0 &&
			request_send(socket, request, err) == 0 &&
			await_acceptance(rpc, clock_after_ms(ACCEPT_TIMEOUT_MS), err) > 0;
	int result = is_heard ? receive(rpc, err) : 0;

	if (result > 0 && rpc->reply.kind == REPLY_ACCEPTED)
		return 1;
	helper_close(&rpc->helper);
	return MIN(result, 0);
}

static void warn_of_console(const struct rpc *rpc)
{
	char message[512];

	for (const char *line = rpc->reply.text; *line; line += strcspn(line, "\n") + 1) {
		snprintf(message, sizeof(message), "console: %.*s", (int)strcspn(line, "\n"), line);
		warn(rpc, message);
	}
}

int rpc_finish(struct rpc *rpc, struct error *err)
{
	const struct reply *reply = &rpc->reply;

	do {
		if (rpc_receive(rpc, err) < 0)
			return -1;
		if (reply->kind == REPLY_CONSOLE)
			warn_of_console(rpc);
	} while (!reply_is_final(reply));
	return reply->kind == REPLY_EXIT ? 0 : fail_as(err, VMM_ERROR_STATE, "%s", reply->text);
}

int rpc_call(struct rpc *rpc, struct request request, struct error *err)
{
	if (rpc_connect(rpc, request, err) < 0 || rpc_finish(rpc, err) < 0)
		return -1;
	/*
	 * A supervisor that has removed its sandbox attaches its pidfd, which is readable once it
	 * has exited. Any other attachment is a file, which is readable at once.
	 */
	if (rpc->attached >= 0 && !await_input(rpc->attached, clock_after_ms(EXIT_TIMEOUT_MS)))
		return fail_as(err, VMM_ERROR_INTERNAL, "the supervisor of %s has not exited",
			       request_address(request)->name);
	return 0;
}

int rpc_run_helper(const char *helper, struct request request, struct api_listener listener,
		   struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, listener);
	return rpc_spawn(&rpc, helper, request, err) < 0 ? -1 : rpc_finish(&rpc, err);
}

char *rpc_read_answer(struct rpc *rpc, size_t *size, struct error *err)
{
	char *text = fd_read_all(rpc->attached, MAX_ANSWER_BYTES, size);

	if (!text)
		error_set(err, errno, "cannot read the supervisor's answer");
	return text;
}

void rpc_close(struct rpc *rpc)
{
	helper_close(&rpc->helper);
	fd_close(&rpc->attached);
}
