#include "timeout.h"

#include "clock.h"
#include "fd.h"

#define DEFAULT_TIMEOUT_MS 300000
#define LEAST_SAVED_MS 60000 /* or a late pause would end in a kill on waking */
#define STOP_GRACE_MS 2000

struct plan {
	enum timeout_action on_timeout;
	uint64_t from_now_ms;
	uint64_t timeout_ms, saved_ms; /* as in struct sandbox */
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
	*timeout_ms = seconds == UINT64_MAX ? MIN(DEFAULT_TIMEOUT_MS, most_ms) : seconds * MS_PER_S;
	return 0;
}

static int configure(struct plan plan, struct vmm_config *config, struct texts *labels,
		     struct error *err)
{
	uint64_t pause_at_ms =
		plan.on_timeout == ON_TIMEOUT_KILL ? 0 : clock_wall_ms() + plan.from_now_ms;

	if (texts_add(labels, err, SANDBOX_PAUSE_AT "=%lu", pause_at_ms) < 0 ||
	    texts_add(labels, err, SANDBOX_TIMEOUT "=%lu", plan.timeout_ms) < 0 ||
	    texts_add(labels, err, SANDBOX_SAVED "=%lu", plan.saved_ms) < 0)
		return -1;
	config->ttl_ms = plan.on_timeout == ON_TIMEOUT_KILL ? plan.from_now_ms : VMM_UNLIMITED;
	config->labels = labels->items;
	return 0;
}

int timeout_plan(enum timeout_action on_timeout, uint64_t timeout_ms, struct vmm_config *config,
		 struct texts *labels, struct error *err)
{
	return texts_add(labels, err, SANDBOX_ON_TIMEOUT "=%s", timeout_actions[on_timeout])
		       ?: configure((struct plan){ on_timeout, timeout_ms, timeout_ms, 0 }, config,
				    labels, err);
}

static int apply(struct sandbox *sandbox, struct plan plan, struct error *err)
{
	struct vmm_config changes = { .size = sizeof(changes) };
	AUTO_FREE_TEXTS struct texts labels = { 0 };

	return configure(plan, &changes, &labels, err)
		       ?: LIBVMM(err, vmm_update, sandbox->handle, &changes);
}

static int start_clock(struct server *server, struct sandbox *sandbox, uint64_t from_now_ms,
		       uint64_t timeout_ms, struct error *err)
{
	int result = apply(sandbox,
			   (struct plan){ sandbox->on_timeout, from_now_ms, timeout_ms, 0 }, err);

	if (sandbox->on_timeout != ON_TIMEOUT_KILL)
		fd_signal(server->auto_pause_event);
	return result;
}

int timeout_set(struct server *server, struct sandbox *sandbox, uint64_t timeout_ms,
		struct error *err)
{
	return start_clock(server, sandbox, timeout_ms, timeout_ms, err);
}

/* The label is set first, so if the server is killed halfway, the next one completes the pause. */
int timeout_pause(struct sandbox *sandbox, bool keeps_memory, struct error *err)
{
	uint64_t left_ms = sandbox->is_ours && !sandbox->is_paused ? sandbox_left_ms(sandbox) : 0;
	uint64_t saved_ms = MAX(left_ms, MIN(sandbox->timeout_ms, LEAST_SAVED_MS));
	struct error ignored;

	if (left_ms &&
	    apply(sandbox, (struct plan){ ON_TIMEOUT_PAUSE, 0, sandbox->timeout_ms, saved_ms },
		  err) < 0)
		return -1;
	int result = keeps_memory ? LIBVMM(err, vmm_sleep, sandbox->handle)
				  : LIBVMM(err, vmm_stop, sandbox->handle, STOP_GRACE_MS);
	if (result < 0 && left_ms)
		apply(sandbox,
		      (struct plan){ sandbox->on_timeout, saved_ms, sandbox->timeout_ms, 0 },
		      &ignored);
	return result;
}

/* The TTL is set last, so that a sandbox that fails to wake is not deleted. */
int timeout_resume(struct server *server, struct sandbox *sandbox, uint64_t least_ms,
		   struct error *err)
{
	uint64_t left_ms = sandbox->is_ours ? sandbox_left_ms(sandbox) : 0;
	uint64_t from_now_ms = MAX(left_ms, least_ms);
	uint64_t timeout_ms = least_ms > left_ms ? least_ms : sandbox->timeout_ms;

	if (!sandbox->is_paused)
		return left_ms && least_ms > left_ms ? timeout_set(server, sandbox, least_ms, err)
						     : 0;
	if (!left_ms)
		return LIBVMM(err, vmm_start, sandbox->handle);
	if (apply(sandbox,
		  (struct plan){ ON_TIMEOUT_PAUSE, from_now_ms, sandbox->timeout_ms, left_ms },
		  err) < 0 ||
	    LIBVMM(err, vmm_start, sandbox->handle) < 0)
		return -1;
	return start_clock(server, sandbox, from_now_ms, timeout_ms, err);
}
