#include <string.h>

#include "session.h"

int vmm_doctor(vmm_finding_fn *found, void *context, struct vmm_error *error)
{
	struct session session;
	struct report *report = &session.report;
	int result = session_open(&session, ORDER_DOCTOR, NULL, 0, error);

	while (result == 0 && (result = session_receive(&session, error)) == 0 &&
	       report->kind == REPORT_FINDING) {
		char *detail = report->text;
		const char *subject = strsep(&detail, "\t");

		found(context, subject, (enum vmm_verdict)report->value, detail);
	}
	session_close(&session);
	return result;
}
