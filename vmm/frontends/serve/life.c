/* What a sandbox goes through once it exists. The routes hold its lock, but for a kill. */
#include "box.h"
#include "clock.h"
#include "reply.h"

int life_health(struct call *call, struct error *err)
{
	return reply_nothing(call, err);
}

int life_kill(struct call *call, struct error *err)
{
	return LIBVMM(err, vmm_remove, call->box.sandbox, 0) ?: reply_nothing(call, err);
}

int life_timeout(struct call *call, struct error *err)
{
	uint64_t timeout_ms;

	if (!member_find(call->body, "timeout"))
		return fail_as(err, HTTP_STATUS_BAD_REQUEST, "timeout is missing");
	if (box_read_timeout(call, &timeout_ms, err) < 0 || box_check_runs(&call->box, err) < 0 ||
	    box_set_timeout(call->server, &call->box, timeout_ms, err) < 0)
		return -1;
	return reply_nothing(call, err);
}

int life_pause(struct call *call, struct error *err)
{
	bool keeps_memory = true;

	if (member_flag(call->body, "memory", &keeps_memory, err) < 0 ||
	    box_check_runs(&call->box, err) < 0)
		return -1;
	if (box_pause(&call->box, keeps_memory, err) == 0)
		return reply_nothing(call, err);
	/* The SDK would take a conflict to mean that it is paused already. */
	if (reply_status(err) == HTTP_STATUS_CONFLICT)
		err->code = HTTP_STATUS_INTERNAL_SERVER_ERROR;
	return -1;
}

/* For one that runs, the timeout only ever grows. */
int life_connect(struct call *call, struct error *err)
{
	struct box *box = &call->box;
	uint64_t timeout_ms, end_ms = box->expires_at_ms ?: box->pause_at_ms;
	bool keeps_memory = true;
	int result = 0;

	if (box_read_timeout(call, &timeout_ms, err) < 0 ||
	    member_flag(call->body, "memory", &keeps_memory, err) < 0 ||
	    (box->is_paused && !keeps_memory && LIBVMM(err, vmm_stop, box->sandbox, 0) < 0))
		return -1;
	if (box->is_paused)
		result = box_resume(call->server, box, timeout_ms, err);
	else if (box->is_ours && end_ms < clock_wall_ms() + timeout_ms)
		result = box_set_timeout(call->server, box, timeout_ms, err);
	return result
		       ?: reply_json(call, box->is_paused ? HTTP_STATUS_CREATED : HTTP_STATUS_OK,
				     box_grant(call->server, box), err);
}
