/* The end of a sandbox: all but its log goes, and that says what was seen to have gone. */
#include <sys/wait.h>

#include "disks.h"
#include "sandbox.h"
#include "volume.h"

static int remove_volumes(struct sandbox *sandbox, struct error *err)
{
	struct volume_use use;

	FOR_EACH_TEXT (item, sandbox->record.config.volumes) {
		if (volume_parse(*item, &use, err) < 0 || volume_remove(use.name, err) == 0 ||
		    err->code == VMM_ERROR_NOT_FOUND)
			continue;
		if (err->code != VMM_ERROR_STATE)
			return -1;
		error_set(err, 0, "the volume %s stays, since another sandbox has it", use.name);
		clients_tell(sandbox, WAIT_REMOVED, REPLY_WARNING, 0, err->text);
	}
	return 0;
}

static bool has_no_child(void)
{
	siginfo_t status;

	return waitid(P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

int lifecycle_erase(struct sandbox *sandbox, struct error *err)
{
	const struct request *job = sandbox->job.request;

	/* Of those whose readers have stalled. */
	FOR_EACH_IN (task, &sandbox->tasks)
		task_flush_transcripts(task);
	helper_close(&sandbox->inputs.helper);
	disks_release(&sandbox->slumber.held);
	if (lifecycle_clean_outside(sandbox, err) < 0 ||
	    disks_await_release(&sandbox->record, sandbox->directory.fd, err) < 0)
		return -1;
	if (job && job->config.evidence && job->tag && events_are_open(&sandbox->events) &&
	    evidence_leave_root(sandbox, job->tag, err) < 0)
		clients_tell(sandbox, WAIT_JOB, REPLY_WARNING, 0, err->text);
	if (directory_remove(&sandbox->directory, err) < 0)
		return -1;
	json_t *verified = json_pack("[s* s s s]", has_no_child() ? "processes" : NULL, "disk lock",
				     "cgroup", "directory");
	if (events_record(&sandbox->events, EVENT_REMOVED, json_pack("{so}", "verified", verified),
			  err) < 0 &&
	    events_are_open(&sandbox->events)) {
		clients_tell(sandbox, WAIT_JOB, REPLY_WARNING, 0, err->text);
		clients_tell(sandbox, WAIT_REMOVED, REPLY_WARNING, 0, err->text);
	}
	lifecycle_sync_log(sandbox, WAIT_REMOVED);
	audit_log_close(&sandbox->events.log);
	return sandbox->removes_volumes ? remove_volumes(sandbox, err) : 0;
}
