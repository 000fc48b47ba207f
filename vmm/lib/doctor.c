#include <string.h>

#include "session.h"

/* Returns whether nothing that a guest needs is missing, or -1. */
static int consult(const char *helper, bool can_boot, vmm_finding_fn *found, void *context,
		   struct error *err)
{
	const struct request request = { ORDER_DOCTOR, .flags = can_boot ? DOCTOR_CAN_BOOT : 0 };
	AUTO_END struct session session;
	struct report *report = &session.report;

	session_init(&session, (struct api_listener){ 0 });
	session.role = helper;
	int result = session_spawn(&session, helper, &request, NULL, err);
	while (result == 0 && (result = session_receive(&session, err)) == 0 &&
	       report->kind == REPORT_FINDING) {
		char *detail = report->text;
		const char *subject = strsep(&detail, "\t");

		found(context, subject, (enum vmm_verdict)report->value, detail);
	}
	return result < 0 ? -1 : report->value == DOCTOR_CAN_BOOT;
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
