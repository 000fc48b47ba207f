/*
 * A thread that pauses sandboxes at their timeouts. A kill needs no thread, since the supervisor
 * enforces a TTL.
 */
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "timeout.h"

#define MAX_WAIT_MS 60000
#define RETRY_MS 10000

struct round {
	struct server *server;
	uint64_t next_ms;
	struct texts overdue;
};

static bool is_overdue(const struct sandbox *sandbox)
{
	return sandbox->is_paused && sandbox->state == VMM_STATE_RUNNING;
}

static void check_deadline(void *context, const struct vmm_info *info)
{
	struct round *round = context;
	struct sandbox sandbox = { 0 };
	struct error ignored;

	sandbox_read(&sandbox, info);
	if (is_overdue(&sandbox))
		texts_add(&round->overdue, &ignored, "%s", sandbox.name);
	else if (sandbox.pause_at_ms && !sandbox.is_paused)
		round->next_ms = MIN(round->next_ms, sandbox.pause_at_ms);
}

static int pause_if_overdue(struct server *server, const char *name, struct error *err)
{
	AUTO_UNLOCK pthread_mutex_t *lock = sandbox_lock(server, name);
	AUTO_CLOSE_SANDBOX struct sandbox sandbox = { 0 };

	if (sandbox_open(&sandbox, name, err) < 0)
		return -1;
	return is_overdue(&sandbox)
		       ? timeout_pause(&sandbox, sandbox.on_timeout != ON_TIMEOUT_STOP, err)
		       : 0;
}

static void *run(void *context)
{
	for (struct server *server = context;;) {
		struct round round = { server, .next_ms = clock_wall_ms() + MAX_WAIT_MS };
		struct pollfd event = { .fd = server->auto_pause_event, .events = POLLIN };
		struct error err;
		uint64_t count;

		(void)!read(server->auto_pause_event, &count, sizeof(count));
		vmm_list((const char *[]){ SANDBOX_PAUSE_AT, NULL }, check_deadline, &round, NULL);
		FOR_EACH_TEXT (name, round.overdue.items) {
			if (pause_if_overdue(server, *name, &err) == 0 ||
			    err.code == VMM_ERROR_NOT_FOUND)
				continue;
			say("warning: cannot pause %s at its timeout: %s", *name, err.text);
			round.next_ms = MIN(round.next_ms, clock_wall_ms() + RETRY_MS);
		}
		texts_free(&round.overdue);
		uint64_t now_ms = clock_wall_ms();
		poll(&event, 1, (int)(MAX(round.next_ms, now_ms) - now_ms));
	}
	return NULL;
}

/* The operator may have lowered the ceiling since a sandbox was made. */
static void lower_ceiling(void *context, const struct vmm_info *info)
{
	static const char *const nothing[] = { NULL };
	const struct vmm_config *config = &((struct server *)context)->config;
	const struct vmm_config changes = { .size = sizeof(changes),
					    .ceiling = config->ceiling ?: nothing,
					    .deny = config->deny };
	AUTO_CLOSE_SANDBOX struct sandbox sandbox = { 0 };
	struct error err;

	if (info->config->ceiling && (sandbox_open(&sandbox, info->name, &err) < 0 ||
				      LIBVMM(&err, vmm_update, sandbox.handle, &changes) < 0))
		say("warning: %s keeps the rules that it had: %s", info->name, err.text);
}

int auto_pause_start(struct server *server, struct error *err)
{
	pthread_t thread;

	if (LIBVMM(err, vmm_list, ((const char *[]){ SANDBOX_TEMPLATE, NULL }), lower_ceiling,
		   server) < 0 ||
	    (server->auto_pause_event = fd_open_event(err)) < 0)
		return -1;
	errno = pthread_create(&thread, NULL, run, server);
	return errno ? fail_errno(err, "cannot start a thread") : 0;
}
