/* The calls on audit logs. The library has no cryptography, so vmm-audit does their work. */
#include "audit_protocol.h"
#include "fd.h"
#include "rpc.h"

/* On success, the answer is in RPC's final reply. */
static int ask(struct rpc *rpc, struct request request, struct error *err)
{
	rpc_init(rpc, (struct api_listener){ 0 });
	return rpc_spawn(rpc, HELPER_AUDIT, request, err) < 0 ? -1 : rpc_finish(rpc, err);
}

int audit_read_key(char key[AUDIT_KEY_BYTES], struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	if (ask(&rpc, REQUEST(audit_key_request), err) < 0)
		return -1;
	snprintf(key, AUDIT_KEY_BYTES, "%.*s", AUDIT_KEY_BYTES - 1, rpc.reply.text);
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

	AUTO_CLOSE_RPC struct rpc rpc;
	struct vmm_audit ours;
	struct error err;

	if (ask(&rpc, REQUEST(audit_verify_request, key, head, .fds.log = fd), &err) < 0)
		return api_result(-1, &err, error);
	if (fd_read_at(rpc.attached, &ours, sizeof(ours), 0) != sizeof(ours))
		return api_result(fail(&err, "cannot read the answer of " HELPER_AUDIT), &err,
				  error);
	api_give(audit, &ours, sizeof(ours));
	return 0;
}

int audit_write_report(int log, int diff, const char *key, const char *excuse, int output,
		       struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	return ask(&rpc, REQUEST(report_request, key, excuse, { log, output, diff }), err);
}
