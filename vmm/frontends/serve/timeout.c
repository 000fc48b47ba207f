#include "timeout.h"

#include "clock.h"
#include "fd.h"

#define USUAL_TIMEOUT_MS 300000
#define LEAST_SAVED_MS 60000 /* or one that is paused just in time would be lost on waking */
#define STOP_GRACE_MS 2000

struct plan {
	enum box_ending ending;
	uint64_t from_now_ms;
	uint64_t timeout_ms, saved_ms; /* as in struct box */
};

int timeout_read(const struct call *call, uint64_t *timeout_ms, struct error *err)
{
	uint64_t most_ms = call->server->options.max_timeout_ms, seconds = UINT64_MAX;

	if (member_count(call->body, "timeout", most_ms / MS_PER_S, &seconds, err) < 0)
		return -1;
	if (!seconds)
		return fail_as(err, HTTP_STATUS_BAD_REQUEST,
			       "a timeout of 0 would end the sandbox at once; give from 1 to %lu "
			       "seconds",
			       most_ms / MS_PER_S);
	*timeout_ms = seconds == UINT64_MAX ? MIN(USUAL_TIMEOUT_MS, most_ms) : seconds * MS_PER_S;
	return 0;
}

static int configure(struct plan plan, struct vmm_config *config, struct texts *labels,
		     struct error *err)
{
	uint64_t pause_at_ms = plan.ending == BOX_KILL ? 0 : clock_wall_ms() + plan.from_now_ms;

	if (texts_add(labels, err, BOX_PAUSE_AT "=%lu", pause_at_ms) < 0 ||
	    texts_add(labels, err, BOX_TIMEOUT "=%lu", plan.timeout_ms) < 0 ||
	    texts_add(labels, err, BOX_SAVED "=%lu", plan.saved_ms) < 0)
		return -1;
	config->ttl_ms = plan.ending == BOX_KILL ? plan.from_now_ms : VMM_UNLIMITED;
	config->labels = labels->items;
	return 0;
}

int timeout_plan(enum box_ending ending, uint64_t timeout_ms, struct vmm_config *config,
		 struct texts *labels, struct error *err)
{
	return texts_add(labels, err, BOX_ENDING "=%s", box_endings[ending])
		       ?: configure((struct plan){ ending, timeout_ms, timeout_ms, 0 }, config,
				    labels, err);
}

static int apply(struct box *box, struct plan plan, struct error *err)
{
	struct vmm_config changes = { .size = sizeof(changes) };
	AUTO_FREE_TEXTS struct texts labels = { 0 };

	return configure(plan, &changes, &labels, err)
		       ?: LIBVMM(err, vmm_update, box->sandbox, &changes);
}

static int start_clock(struct server *server, struct box *box, uint64_t from_now_ms,
		       uint64_t timeout_ms, struct error *err)
{
	int result = apply(box, (struct plan){ box->ending, from_now_ms, timeout_ms, 0 }, err);

	if (box->ending != BOX_KILL)
		fd_signal(server->keeper_event);
	return result;
}

int timeout_set(struct server *server, struct box *box, uint64_t timeout_ms, struct error *err)
{
	return start_clock(server, box, timeout_ms, timeout_ms, err);
}

/* If the server is killed half way, the next one's keeper does the rest. */
int timeout_pause(struct box *box, bool keeps_memory, struct error *err)
{
	uint64_t left_ms = box->is_ours && !box->is_paused ? box_left_ms(box) : 0;
	uint64_t saved_ms = MAX(left_ms, MIN(box->timeout_ms, LEAST_SAVED_MS));
	struct error ignored;

	if (left_ms &&
	    apply(box, (struct plan){ BOX_PAUSE, 0, box->timeout_ms, saved_ms }, err) < 0)
		return -1;
	int result = keeps_memory ? LIBVMM(err, vmm_sleep, box->sandbox)
				  : LIBVMM(err, vmm_stop, box->sandbox, STOP_GRACE_MS);
	if (result < 0 && left_ms)
		apply(box, (struct plan){ box->ending, saved_ms, box->timeout_ms, 0 }, &ignored);
	return result;
}

/* It gets its TTL last, since one that cannot wake must not be lost. */
int timeout_resume(struct server *server, struct box *box, uint64_t least_ms, struct error *err)
{
	uint64_t left_ms = box->is_ours ? box_left_ms(box) : 0;
	uint64_t from_now_ms = MAX(left_ms, least_ms);
	uint64_t timeout_ms = least_ms > left_ms ? least_ms : box->timeout_ms;

	if (!box->is_paused)
		return left_ms && least_ms > left_ms ? timeout_set(server, box, least_ms, err) : 0;
	if (!left_ms)
		return LIBVMM(err, vmm_start, box->sandbox);
	if (apply(box, (struct plan){ BOX_PAUSE, from_now_ms, box->timeout_ms, left_ms }, err) <
		    0 ||
	    LIBVMM(err, vmm_start, box->sandbox) < 0)
		return -1;
	return start_clock(server, box, from_now_ms, timeout_ms, err);
}
