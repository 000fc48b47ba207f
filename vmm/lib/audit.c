/* The library has no cryptography of its own, so vmm-audit does all of this. */
#include "evidence_protocol.h"
#include "fd.h"
#include "session.h"

/* SESSION then has the answer as its last report. */
static int ask(struct session *session, const struct request *request, const int *fds,
	       struct error *err)
{
	session_init(session, (struct api_listener){ 0 });
	session->role = HELPER_AUDIT;
	return session_spawn(session, HELPER_AUDIT, request, fds, err) < 0
		       ? -1
		       : session_finish(session, err);
}

int audit_read_key(char key[AUDIT_KEY_BYTES], struct error *err)
{
	AUTO_END struct session session;

	if (ask(&session, &(struct request){ .kind = ORDER_AUDIT_KEY }, NULL, err) < 0)
		return -1;
	snprintf(key, AUDIT_KEY_BYTES, "%.*s", AUDIT_KEY_BYTES - 1, session.report.text);
	return 0;
}

int vmm_audit_key(vmm_name_fn *found, void *context, struct vmm_error *error)
{
	char key[AUDIT_KEY_BYTES];
	struct error err;

	if (audit_read_key(key, &err) < 0)
		return api_result(-1, &err, error);
	found(context, key);
	return 0;
}

int vmm_audit_verify(int fd, const char *key, const char *head, struct vmm_audit *audit,
		     struct vmm_error *error)
{
	const struct request request = { ORDER_AUDIT_VERIFY, .source = key, .tag = head };
	AUTO_END struct session session;
	struct vmm_audit ours;
	struct error err;

	if (ask(&session, &request, (int[REQUEST_FD_COUNT]){ fd, -1, -1, -1 }, &err) < 0)
		return api_result(-1, &err, error);
	if (fd_read_at(session.attached, &ours, sizeof(ours), 0) != sizeof(ours))
		return api_result(fail(&err, "cannot read the answer of " HELPER_AUDIT), &err,
				  error);
	api_give(audit, &ours, sizeof(ours));
	return 0;
}

int audit_write_report(int log, int diff, const char *key, const char *excuse, int output,
		       struct error *err)
{
	const int fds[REQUEST_FD_COUNT] = {
		[AUDIT_FD_LOG] = log, [AUDIT_FD_OUTPUT] = output, [AUDIT_FD_DIFF] = diff, -1
	};
	AUTO_END struct session session;

	return ask(&session, &(struct request){ ORDER_REPORT, .source = key, .tag = excuse }, fds,
		   err);
}
