#include "evidence.h"

#include <unistd.h>

#include "chain.h"
#include "checkpoint.h"
#include "clock.h"
#include "fd.h"
#include "layout.h"
#include "tree.h"

int evidence_keep_root(const struct record *run, int directory, bool is_flushed, const char *draft,
		       struct error *err)
{
	AUTO_CLOSE int store = home_open(HOME_SNAPSHOTS, err);
	AUTO_CLOSE int target = store < 0 ? -1 : tree_open(store, draft);

	struct checkpoint checkpoint = { .layout = LAYOUT_VERSION,
					 .created_at_ms = clock_wall_ms(),
					 .disk_only = true,
					 .cpus = run->config.cpus,
					 .memory_bytes = align_up(run->config.memory_bytes, MIB),
					 .disk_bytes = run->config.disk_bytes,
					 .unflushed = !is_flushed,
					 .record = *run };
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
