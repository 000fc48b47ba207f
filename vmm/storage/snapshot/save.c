/*
 * A snapshot and a sleep. New layers are made in the sandbox's directory, and no file that exists
 * is ever changed. All that can be done while the guest runs is done then.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "handlers.h"
#include "layers.h"
#include "saver.h"
#include "supervisor_protocol.h"
#include "tree.h"

static struct saver saver;

/* Digests that are not in the cache take long, so they are taken before the pause. */
static int begin(const struct save_fds *fds, uint64_t flags, struct error *err)
{
	if (saver_open(&saver, fds, err) < 0)
		return -1;
	saver.bases.is_temporary = flags & (SNAPSHOT_FOR_FORK | SNAPSHOT_FOR_DIFF);
	return bases_stamp(&saver.bases, err) ? 0 : -1;
}

/* Syncs the top layer early, so that the flush in the pause has little left to do. */
static void sync_top(void)
{
	AUTO_CLOSE int top = openat(saver.disk.directory, record_top(&saver.checkpoint.record),
				    O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	fdatasync(top);
}

/* A copy of all memory is made before the pause, and only what differs from CHAIN is kept of it. */
static int copy_while_running(bool may_be_exported, bool copies_all, const struct chain *chain,
			      struct draft *draft, struct error *err)
{
	saver.memory_sink = copies_all && chain->count
				    ? layers_drop_unchanged(&saver.memory, chain, draft, err)
				    : &draft->sink;
	if (!saver.memory_sink)
		return -1;
	if (may_be_exported)
		return saver_copy_scrubbed(&saver, err);
	return copies_all ? saver_copy(&saver, 0, err) : 0;
}

/* SNAPSHOT is NULL for a sleep. */
static int save_memory(const struct save_snapshot_request *snapshot, bool copies_all,
		       struct error *err)
{
	bool may_be_exported = snapshot && !(snapshot->flags & SNAPSHOT_FOR_FORK);
	static char text[CHAIN_TEXT_BYTES];
	AUTO_CLOSE_DRAFT struct draft draft = DRAFT_NONE;
	struct record *record = &saver.checkpoint.record;
	struct chain chain;

	if (chain_parse(record->memory, &chain, err) < 0 ||
	    draft_open(&draft, &saver.memory, !chain.count, err) < 0 ||
	    copy_while_running(may_be_exported, copies_all, &chain, &draft, err) < 0)
		return -1;
	saver.memory_sink = &draft.sink;
	if (saver_pause(&saver, err) < 0)
		return -1;
	if (snapshot)
		saver_notify(STEP_RESUME, NULL);
	if (layers_seal(&saver.memory, &chain, err) < 0 || draft_seal(&draft, err) < 0)
		return -1;
	chain.links[chain.count++] = draft.link;
	if (layers_shorten(&saver.memory, &chain, LAYER_MAX_FROZEN, err) < 0)
		return -1;
	record->memory = chain_format(&chain, text);
	saver_notify(STEP_MEMORY, &chain);
	return 0;
}

/* Makes room in the chain for the top layer. The supervisor switches to it in the pause. */
static int shorten_disk_chain(struct chain *chain, struct error *err)
{
	if (chain_parse(saver.checkpoint.record.frozen, chain, err) < 0 ||
	    layers_seal(&saver.disk, chain, err) < 0 ||
	    layers_shorten(&saver.disk, chain, LAYER_MAX_FROZEN - 1, err) < 0)
		return -1;
	saver_notify(STEP_DISK, chain);
	sync_top();
	return 0;
}

/* If the top layer had to be replaced by a copy, only the snapshot gets that copy. */
static int seal_top(struct chain *chain, struct error *err)
{
	static char text[CHAIN_TEXT_BYTES];
	struct record *record = &saver.checkpoint.record;
	struct chain_link *top = &chain->links[chain->count++];

	*top = (struct chain_link){ 0 };
	snprintf(top->file, sizeof(top->file), "%s", record_top(record));
	if (layers_seal(&saver.disk, chain, err) < 0)
		return -1;
	if (strcmp(top->file, record_top(record)) == 0)
		saver_notify(STEP_DISK, chain);
	record->frozen = chain_format(chain, text);
	return 0;
}

int handle_save_snapshot(const struct save_snapshot_request *request, struct error *err)
{
	struct checkpoint *checkpoint = &saver.checkpoint;
	struct record *record = &checkpoint->record;
	/*
	 * The draft is opened by name, since a hard link cannot cross into a mount of the caller's.
	 */
	AUTO_CLOSE int store = home_open(HOME_SNAPSHOTS, err);
	AUTO_CLOSE int target = store < 0 ? -1 : tree_open(store, request->draft ?: "");
	struct chain chain;

	if (target < 0)
		return store < 0 ? -1
				 : fail_errno(err, "cannot open its directory in " HOME_IN_WORDS);
	if (begin(&request->fds, request->flags, err) < 0)
		return -1;
	bool has_top = !record->config.read_only;
	if ((has_top && shorten_disk_chain(&chain, err) < 0) ||
	    (checkpoint->disk_only ? saver_pause(&saver, err)
				   : save_memory(request, request->copies_all, err)) < 0)
		return -1;
	if (checkpoint->disk_only)
		saver_notify(STEP_RESUME, NULL);
	if (has_top && seal_top(&chain, err) < 0)
		return -1;
	record->top = record->config.cloud_init = NULL;
	if (checkpoint->disk_only)
		record->config.disks = record->config.volumes = NULL;
	checkpoint->stamps = bases_stamp(&saver.bases, err);
	if (!checkpoint->stamps ||
	    chain_share(record->frozen, saver.disk.directory, target, err) < 0 ||
	    chain_share(record->origin, saver.disk.directory, target, err) < 0 ||
	    chain_share(record->memory, saver.disk.directory, target, err) < 0)
		return -1;
	return checkpoint_save(target, checkpoint, true, err);
}

int handle_save_sleeper(const struct save_sleeper_request *request, struct error *err)
{
	if (begin(&request->fds, 0, err) < 0)
		return -1;
	sync_top();
	if (save_memory(NULL, request->copies_all, err) < 0)
		return -1;
	saver.checkpoint.stamps = bases_stamp(&saver.bases, err);
	if (!saver.checkpoint.stamps)
		return -1;
	return checkpoint_save(saver.disk.directory, &saver.checkpoint, true, err);
}
