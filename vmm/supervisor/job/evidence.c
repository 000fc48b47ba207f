/* A run that is to leave evidence hands its root to its caller, as a snapshot with no name. */
#include <unistd.h>

#include "fd.h"
#include "sandbox.h"
#include "tree.h"

int evidence_leave_root(struct sandbox *sandbox, const char *draft, struct error *err)
{
	AUTO_CLOSE int store = home_open(HOME_SNAPSHOTS, err);
	AUTO_CLOSE int target = store < 0 ? -1 : tree_open(store, draft);
	int directory = sandbox->directory.fd;
	struct checkpoint checkpoint = {
		.layout = LAYOUT_VERSION,
		.created_at_ms = clock_wall_ms(),
		.disk_only = true,
		.cpus = sandbox->record.config.cpus,
		.memory_bytes = align_up(sandbox->record.config.memory_bytes, MIB),
		.disk_bytes = sandbox->record.config.disk_bytes,
		.unflushed = sandbox->end != GUEST_POWERED_OFF && sandbox->end != GUEST_REBOOTED,
		.record = sandbox->record
	};
	struct record *record = &checkpoint.record;

	record->memory = NULL;
	record->top = record->config.read_only ? NULL : record_top(record);
	if (target < 0 ||
	    (record->top && linkat(directory, record->top, target, record->top, 0) < 0))
		return fail_errno(err, "cannot keep the root in " HOME_IN_WORDS);
	return chain_share(record->frozen, directory, target, err) < 0
		       ? -1
		       : checkpoint_save(target, &checkpoint, false, err);
}
