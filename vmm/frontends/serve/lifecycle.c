/*
 * The routes that kill, pause and resume a sandbox, or set its timeout. All but a kill hold its
 * lock.
 */
#include "clock.h"
#include "reply.h"
#include "timeout.h"

/*
 * Removes any sandbox, even the operator's. An `id` protects a newer one that has taken the name.
 */
int lifecycle_remove(struct call *call, struct error *err)
{
	if (strcmp(http_parameter(call->http, "id") ?: call->sandbox.id, call->sandbox.id) != 0)
		return fail_as(err, HTTP_STATUS_CONFLICT,
			       "that sandbox has gone, and %s is now another's name",
			       call->sandbox.name);
	return LIBVMM(err, vmm_remove, call->sandbox.handle, 0) ?: reply_nothing(call, err);
}

int lifecycle_kill(struct call *call, struct error *err)
{
	return sandbox_check_is_ours(&call->sandbox, "remove it, with vmm rm or in the console",
				     err)
		       ?: lifecycle_remove(call, err);
}

int lifecycle_timeout(struct call *call, struct error *err)
{
	uint64_t timeout_ms;

	if (!member_find(call->body, "timeout"))
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "timeout is missing");
	if (timeout_read(call, &timeout_ms, err) < 0 ||
	    sandbox_check_is_ours(&call->sandbox, "give it a timeout, with vmm update --ttl", err) <
		    0 ||
	    sandbox_check_runs(&call->sandbox, err) < 0 ||
	    timeout_set(call->server, &call->sandbox, timeout_ms, err) < 0)
		return -1;
	return reply_nothing(call, err);
}

static int read_keeps_memory(const struct call *call, bool *keeps_memory, struct error *err)
{
	*keeps_memory = true;
	if (member_flag(call->body, "memory", keeps_memory, err) < 0)
		return -1;
	return *keeps_memory ? 0
			     : sandbox_check_is_ours(&call->sandbox, "stop it, with vmm stop", err);
}

int lifecycle_pause(struct call *call, struct error *err)
{
	bool keeps_memory;

	if (read_keeps_memory(call, &keeps_memory, err) < 0 ||
	    sandbox_check_runs(&call->sandbox, err) < 0)
		return -1;
	if (timeout_pause(&call->sandbox, keeps_memory, err) == 0)
		return reply_nothing(call, err);
	/* The SDK would take a conflict to mean that it is paused already. */
	if (reply_status(err) == HTTP_STATUS_CONFLICT)
		err->code = HTTP_STATUS_INTERNAL_SERVER_ERROR;
	return -1;
}

/* The SDK sends five minutes unless it is told otherwise, so a timeout only ever grows here. */
int lifecycle_connect(struct call *call, struct error *err)
{
	uint64_t most_s = call->server->options.max_timeout_ms / MS_PER_S, least_s = 0;
	struct sandbox *sandbox = &call->sandbox;
	bool keeps_memory;

	if (member_count(call->body, "timeout", most_s, &least_s, err) < 0 ||
	    read_keeps_memory(call, &keeps_memory, err) < 0 ||
	    (sandbox->is_paused && !keeps_memory &&
	     LIBVMM(err, vmm_stop, sandbox->handle, 0) < 0) ||
	    timeout_resume(call->server, sandbox, least_s * MS_PER_S, err) < 0)
		return -1;
	return reply_json(call, sandbox->is_paused ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
			  sandbox_describe_access(call->server, sandbox), err);
}
