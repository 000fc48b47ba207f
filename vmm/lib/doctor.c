/* vmm_doctor(), which passes on the findings of two helper programs. */
#include <string.h>

#include "doctor_protocol.h"
#include "rpc.h"

/* Returns 1 if the host has all that a guest needs, 0 if it does not, or -1. */
static int run_checks(const char *helper, struct request request, vmm_finding_fn *found,
		      void *context, struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;
	struct reply *reply = &rpc.reply;

	rpc_init(&rpc, (struct api_listener){ 0 });
	int result = rpc_spawn(&rpc, helper, request, err);
	while (result == 0 && (result = rpc_receive(&rpc, err)) == 0 &&
	       reply->kind == REPLY_FINDING) {
		char *detail = reply->text;
		const char *subject = strsep(&detail, "\t");

		found(context, subject, (enum vmm_verdict)reply->value, detail);
	}
	return result < 0 ? -1 : reply->value != 0;
}

/* A supervisor looks at the host, and vmm-doctor then tries real work on it. */
int vmm_doctor(vmm_finding_fn *found, void *context, struct vmm_error *error)
{
	struct error err;
	int result =
		run_checks(HELPER_SUPERVISOR, REQUEST(examine_host_request), found, context, &err);

	if (result >= 0)
		result = run_checks(HELPER_DOCTOR, REQUEST(doctor_request, .can_boot = result > 0),
				    found, context, &err);
	return api_result(result, &err, error);
}
