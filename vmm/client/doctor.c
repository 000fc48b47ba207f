#include <string.h>

#include "session.h"

int vmm_doctor(vmm_finding_fn *found, void *context, struct vmm_error *error)
{
	AUTO_END struct session session;
	struct report *report = &session.report;
	struct error err;

	session_init(&session, (struct api_listener){ 0 });
	int result = session_spawn(&session, HELPER_SUPERVISOR,
				   &(struct request){ .kind = ORDER_DOCTOR }, NULL, &err);
	while (result == 0 && (result = session_receive(&session, &err)) == 0 &&
	       report->kind == REPORT_FINDING) {
		char *detail = report->text;
		const char *subject = strsep(&detail, "\t");

		found(context, subject, (enum vmm_verdict)report->value, detail);
	}
	return api_result(result, &err, error);
}
