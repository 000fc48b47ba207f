/* A thread that pauses sandboxes at their timeouts. A TTL needs none: its supervisor keeps it. */
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "timeout.h"

#define LONGEST_REST_MS 60000
#define RETRY_MS 10000

struct round {
	struct server *server;
	uint64_t next_ms;
	struct texts overdue;
};

static bool is_overdue(const struct box *box)
{
	return box->is_paused && box->state == VMM_STATE_RUNNING;
}

static void survey(void *context, const struct vmm_info *info)
{
	struct round *round = context;
	struct box box = { 0 };
	struct error ignored;

	box_read(&box, info);
	if (is_overdue(&box))
		texts_add(&round->overdue, &ignored, "%s", box.name);
	else if (box.pause_at_ms && !box.is_paused)
		round->next_ms = MIN(round->next_ms, box.pause_at_ms);
}

static int pause_if_overdue(struct server *server, const char *name, struct error *err)
{
	AUTO_UNLOCK pthread_mutex_t *lock = box_lock(server, name);
	AUTO_CLOSE_BOX struct box box = { 0 };

	if (box_open(&box, name, err) < 0)
		return -1;
	return is_overdue(&box) ? timeout_pause(&box, box.ending != BOX_STOP, err) : 0;
}

static void *keep(void *context)
{
	for (struct server *server = context;;) {
		struct round round = { server, .next_ms = clock_wall_ms() + LONGEST_REST_MS };
		struct pollfd told = { .fd = server->keeper_event, .events = POLLIN };
		struct error err;
		uint64_t count;

		(void)!read(server->keeper_event, &count, sizeof(count));
		vmm_list((const char *[]){ BOX_PAUSE_AT, NULL }, survey, &round, NULL);
		FOR_EACH_TEXT (name, round.overdue.items) {
			if (pause_if_overdue(server, *name, &err) == 0 ||
			    err.code == VMM_ERROR_NOT_FOUND)
				continue;
			say("warning: cannot pause %s at its timeout: %s", *name, err.text);
			round.next_ms = MIN(round.next_ms, clock_wall_ms() + RETRY_MS);
		}
		texts_free(&round.overdue);
		uint64_t now_ms = clock_wall_ms();
		poll(&told, 1, (int)(MAX(round.next_ms, now_ms) - now_ms));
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
	AUTO_CLOSE_BOX struct box box = { 0 };
	struct error err;

	if (info->config->ceiling && (box_open(&box, info->name, &err) < 0 ||
				      LIBVMM(&err, vmm_update, box.sandbox, &changes) < 0))
		say("warning: %s keeps the rules that it had: %s", info->name, err.text);
}

int keeper_start(struct server *server, struct error *err)
{
	pthread_t thread;

	if (LIBVMM(err, vmm_list, ((const char *[]){ BOX_TEMPLATE, NULL }), lower_ceiling, server) <
		    0 ||
	    (server->keeper_event = fd_open_event(err)) < 0)
		return -1;
	errno = pthread_create(&thread, NULL, keep, server);
	return errno ? fail_errno(err, "cannot start a thread") : 0;
}
