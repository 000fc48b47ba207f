#include "removal.h"

#include <sys/wait.h>

#include "booting.h"
#include "disks.h"
#include "evidence.h"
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
		clients_warn(&sandbox->clients, WAIT_REMOVED, err->text);
	}
	return 0;
}

static bool has_no_child(void)
{
	siginfo_t status;

	return waitid(P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD;
}

int removal_erase(struct sandbox *sandbox, const char *evidence_draft, struct error *err)
{
	struct directory *directory = &sandbox->writer.directory;
	enum guest_end end = sandbox->ending.how;

	helper_close(&sandbox->inputs.helper);
	disks_release(&sandbox->sleeper.locked_disks);
	if (booting_clean_outside(sandbox, err) < 0 ||
	    disks_await_release(&sandbox->record, directory->fd, err) < 0)
		return -1;
	if (evidence_draft && events_are_open(&sandbox->events) &&
	    evidence_keep_root(&sandbox->record, directory->fd,
			       end == GUEST_POWERED_OFF || end == GUEST_REBOOTED, evidence_draft,
			       err) < 0)
		clients_warn(&sandbox->clients, WAIT_JOB, err->text);
	if (directory_remove(directory, err) < 0)
		return -1;
	json_t *verified = json_pack("[s* s s s]", has_no_child() ? "processes" : NULL, "disk lock",
				     "cgroup", "directory");
	if (events_record(&sandbox->events, EVENT_REMOVED, json_pack("{so}", "verified", verified),
			  err) < 0 &&
	    events_are_open(&sandbox->events)) {
		clients_warn(&sandbox->clients, WAIT_JOB, err->text);
		clients_warn(&sandbox->clients, WAIT_REMOVED, err->text);
	}
	sandbox_sync_log(sandbox, WAIT_REMOVED);
	audit_log_close(&sandbox->events.log);
	return sandbox->removes_volumes ? remove_volumes(sandbox, err) : 0;
}
