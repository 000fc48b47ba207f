#include <string.h>

#include "rpc.h"

/* Returns whether nothing that a guest needs is missing, or -1. */
static int consult(const char *helper, bool can_boot, vmm_finding_fn *found, void *context,
		   struct error *err)
{
	const struct request request = { ORDER_DOCTOR, .flags = can_boot ? DOCTOR_CAN_BOOT : 0 };
	AUTO_CLOSE_RPC struct rpc rpc;
	struct reply *reply = &rpc.reply;

	rpc_init(&rpc, (struct api_listener){ 0 });
	rpc.role = helper;
	int result = rpc_spawn(&rpc, helper, &request, NULL, err);
	while (result == 0 && (result = rpc_receive(&rpc, err)) == 0 &&
	       reply->kind == REPLY_FINDING) {
		char *detail = reply->text;
		const char *subject = strsep(&detail, "\t");

		found(context, subject, (enum vmm_verdict)reply->value, detail);
	}
	return result < 0 ? -1 : reply->value == DOCTOR_CAN_BOOT;
}

/* A supervisor looks at the host, and vmm-doctor then tries real work on it. */
int vmm_doctor(vmm_finding_fn *found, void *context, struct vmm_error *error)
{
	struct error err;
	int result = consult(HELPER_SUPERVISOR, false, found, context, &err);

	if (result >= 0)
		result = consult(HELPER_DOCTOR, result, found, context, &err);
	return api_result(result, &err, error);
}
