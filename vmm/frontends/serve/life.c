/* What a sandbox goes through once it exists. The routes hold its lock, but for a kill. */
#include "clock.h"
#include "reply.h"
#include "timeout.h"

int life_health(struct call *call, struct error *err)
{
	return reply_nothing(call, err);
}

/* Of any sandbox. With an `id`, a newer one that has taken the name is safe. */
int life_remove(struct call *call, struct error *err)
{
	if (strcmp(http_parameter(call->http, "id") ?: call->box.id, call->box.id) != 0)
		return fail_as(err, HTTP_STATUS_CONFLICT,
			       "that sandbox has gone, and %s is now another's name",
			       call->box.name);
	return LIBVMM(err, vmm_remove, call->box.sandbox, 0) ?: reply_nothing(call, err);
}

int life_kill(struct call *call, struct error *err)
{
	return box_check_is_ours(&call->box, "remove it, with vmm rm or in the console", err)
		       ?: life_remove(call, err);
}

int life_timeout(struct call *call, struct error *err)
{
	uint64_t timeout_ms;

	if (!member_find(call->body, "timeout"))
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "timeout is missing");
	if (timeout_read(call, &timeout_ms, err) < 0 ||
	    box_check_is_ours(&call->box, "give it a timeout, with vmm update --ttl", err) < 0 ||
	    box_check_runs(&call->box, err) < 0 ||
	    timeout_set(call->server, &call->box, timeout_ms, err) < 0)
		return -1;
	return reply_nothing(call, err);
}

static int read_keeps_memory(const struct call *call, bool *keeps_memory, struct error *err)
{
	*keeps_memory = true;
	if (member_flag(call->body, "memory", keeps_memory, err) < 0)
		return -1;
	return *keeps_memory ? 0 : box_check_is_ours(&call->box, "stop it, with vmm stop", err);
}

int life_pause(struct call *call, struct error *err)
{
	bool keeps_memory;

	if (read_keeps_memory(call, &keeps_memory, err) < 0 || box_check_runs(&call->box, err) < 0)
		return -1;
	if (timeout_pause(&call->box, keeps_memory, err) == 0)
		return reply_nothing(call, err);
	/* The SDK would take a conflict to mean that it is paused already. */
	if (reply_status(err) == HTTP_STATUS_CONFLICT)
		err->code = HTTP_STATUS_INTERNAL_SERVER_ERROR;
	return -1;
}

/* The SDK sends five minutes unless it is told otherwise, so a timeout only ever grows here. */
int life_connect(struct call *call, struct error *err)
{
	uint64_t most_s = call->server->options.max_timeout_ms / MS_PER_S, least_s = 0;
	struct box *box = &call->box;
	bool keeps_memory;

	if (member_count(call->body, "timeout", most_s, &least_s, err) < 0 ||
	    read_keeps_memory(call, &keeps_memory, err) < 0 ||
	    (box->is_paused && !keeps_memory && LIBVMM(err, vmm_stop, box->sandbox, 0) < 0) ||
	    timeout_resume(call->server, box, least_s * MS_PER_S, err) < 0)
		return -1;
	return reply_json(call, box->is_paused ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
			  box_grant(call->server, box), err);
}
