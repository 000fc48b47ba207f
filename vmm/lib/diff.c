/* vmm_diff(). To compare a sandbox, it takes a disk-only snapshot that never gets a name. */
#include "diff_protocol.h"
#include "fd.h"
#include "rpc.h"
#include "snapshot.h"

int diff_write(const struct vmm_diff *diff, int after, int output, struct error *err)
{
	AUTO_CLOSE int before = diff->since ? snapshot_open(diff->since, err) : -1;

	if (diff->since && before < 0)
		return -1;
	return rpc_run_helper(HELPER_DIFF, REQUEST(diff_request, *diff, { output, after, before }),
			      (struct api_listener){ diff->warn, diff->warn_context }, err);
}

static int freeze(const struct vmm_sandbox *sandbox, const struct vmm_diff *diff,
		  struct snapshot_draft *draft, struct error *err)
{
	struct snapshot_request request = { api_address(sandbox), draft->hidden,
					    .flags = VMM_SNAPSHOT_DISK_ONLY | SNAPSHOT_FOR_DIFF };
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, (struct api_listener){ diff->warn, diff->warn_context });
	return rpc_call(&rpc, REQUEST_OF(snapshot_request, &request), err);
}

static int compare_sandbox(const struct vmm_sandbox *sandbox, struct vmm_diff *diff, int output,
			   struct error *err)
{
	AUTO_END_DRAFT struct snapshot_draft draft;

	if (!diff->warn) {
		diff->warn = sandbox->listener.warn;
		diff->warn_context = sandbox->listener.context;
	}
	diff->jail = MAX(diff->jail, sandbox->jail);
	if (snapshot_begin_draft(&draft, NULL, err) < 0)
		return -1;
	/* A guest that is asked to flush may end instead, and then its disk is there to be read. */
	if (freeze(sandbox, diff, &draft, err) < 0 &&
	    (err->code != VMM_ERROR_STATE || freeze(sandbox, diff, &draft, err) < 0))
		return -1;
	return diff_write(diff, draft.fd, output, err);
}

static int compare(const struct vmm_sandbox *sandbox, struct vmm_diff *diff, int output,
		   struct error *err)
{
	if (!sandbox == !diff->until)
		return fail_as(err, VMM_ERROR_INVALID,
			       "a diff is of a sandbox or of a snapshot (`--until`), and only one");
	if (output < 0 || diff->format > VMM_DIFF_JSON_PATCH)
		return fail_as(err, VMM_ERROR_INVALID, "there is no such %s",
			       output < 0 ? "descriptor" : "format of a diff");
	if (sandbox)
		return compare_sandbox(sandbox, diff, output, err);
	AUTO_CLOSE int after = snapshot_open(diff->until, err);
	return after < 0 ? -1 : diff_write(diff, after, output, err);
}

int vmm_diff(struct vmm_sandbox *sandbox, const struct vmm_diff *diff, int fd,
	     struct vmm_error *error)
{
	struct vmm_diff ours = { 0 };
	struct error err;

	if (diff && api_take(&ours, sizeof(ours), diff, &err) < 0)
		return api_result(-1, &err, error);
	return api_result(compare(sandbox, &ours, fd, &err), &err, error);
}
