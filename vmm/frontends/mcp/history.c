/* A checkpoint is a snapshot. To roll back is to replace the sandbox with a clone of one. */
#include <sys/mman.h>

#include "clock.h"
#include "excerpt.h"
#include "fd.h"
#include "mcp.h"

#define MAX_CHECKPOINTS 64
#define MAX_NAME_BYTES 64
#define MAX_DIFF_BYTES (64 * MIB)
#define SNAPSHOT_BYTES 64

/* Snapshots are numbered, so a checkpoint's name may be any text. */
static const char *name_snapshot(const struct workshop *workshop, size_t index,
				 char name[SNAPSHOT_BYTES])
{
	snprintf(name, SNAPSHOT_BYTES, "%s%zu", workshop->prefix, index);
	return name;
}

static int add(struct workshop *workshop, const char *name, unsigned flags, struct error *err)
{
	char snapshot[SNAPSHOT_BYTES];

	return LIBVMM(err, vmm_snapshot_create, workshop->sandbox,
		      name_snapshot(workshop, workshop->checkpoints.count, snapshot), flags)
		       ?: texts_add(&workshop->checkpoints, err, "%s", name);
}

int history_begin(struct workshop *workshop, struct error *err)
{
	struct error why;

	if (LIBVMM(err, vmm_create, &workshop->config, &workshop->defaults, &workshop->sandbox) < 0)
		return -1;
	if (workshop->config.ttl_ms && workshop->config.ttl_ms != VMM_UNLIMITED)
		workshop->expires_at_ms = clock_wall_ms() + workshop->config.ttl_ms;
	if (add(workshop, MCP_START, VMM_SNAPSHOT_DISK_ONLY, &why) < 0)
		say("warning: there will be no checkpoints: %s", why.text);
	return 0;
}

/* Of two with one name, the later. */
static int find(const struct workshop *workshop, const char *name, char snapshot[SNAPSHOT_BYTES],
		struct error *err)
{
	char known[512] = "";

	for (size_t i = workshop->checkpoints.count; i--;) {
		if (strcmp(workshop->checkpoints.items[i], name) == 0)
			return name_snapshot(workshop, i, snapshot), 0;
		text_append(known, sizeof(known), "%s%s", known[0] ? ", " : "",
			    workshop->checkpoints.items[i]);
	}
	return fail(err, "there is no checkpoint '%.80s'; there are: %s", name,
		    known[0] ? known : "none");
}

int tool_checkpoint(struct job *job, struct error *err)
{
	struct workshop *workshop = job->workshop;
	char numbered[32];
	const char *name = numbered;

	snprintf(numbered, sizeof(numbered), "checkpoint-%zu", workshop->checkpoints.count);
	if (member_text(job->arguments, "name", &name, err) < 0)
		return -1;
	if (!name[0] || strlen(name) > MAX_NAME_BYTES || strcmp(name, MCP_START) == 0)
		return fail(err, "name must have from 1 to %d bytes, and not be " MCP_START,
			    MAX_NAME_BYTES);
	if (workshop->checkpoints.count > MAX_CHECKPOINTS)
		return fail(err, "there are %d checkpoints, which is the limit", MAX_CHECKPOINTS);
	if (add(workshop, name, 0, err) < 0)
		return -1;
	fprintf(job->text, "Saved the checkpoint '%s'.", name);
	return 0;
}

int tool_rollback(struct job *job, struct error *err)
{
	struct workshop *workshop = job->workshop;
	const struct texts *checkpoints = &workshop->checkpoints;
	const char *name =
		checkpoints->count ? checkpoints->items[checkpoints->count - 1] : MCP_START;
	const struct vmm_command defaults = { sizeof(defaults),
					      .output_bytes = workshop->defaults.output_bytes };
	struct vmm_config config = workshop->config;
	char snapshot[SNAPSHOT_BYTES];
	uint64_t now_ms = clock_wall_ms();

	if (member_text(job->arguments, "name", &name, err) < 0 ||
	    find(workshop, name, snapshot, err) < 0)
		return -1;
	if (workshop->expires_at_ms && workshop->expires_at_ms <= now_ms)
		return fail(err, "the sandbox's time to live has passed");
	if (workshop->sandbox && LIBVMM(err, vmm_remove, workshop->sandbox, 0) < 0 &&
	    err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	vmm_close(workshop->sandbox);
	frontend_choose_snapshot(&config, snapshot);
	config.ttl_ms = workshop->expires_at_ms ? workshop->expires_at_ms - now_ms : 0;
	if (LIBVMM(err, vmm_create, &config, &defaults, &workshop->sandbox) < 0)
		return -1;
	fprintf(job->text, "Rolled back to the checkpoint '%s'.", name);
	return 0;
}

static int write_diff(struct job *job, int spool, struct error *err)
{
	AUTO_CLOSE_EXCERPT struct excerpt excerpt = { 0 };
	char data[64 * KIB];

	if (!excerpt_open(&excerpt, job->workshop->result_bytes))
		return fail(err, "out of memory");
	for (ssize_t size; (size = fd_read_at(spool, data, sizeof(data), excerpt.total)) > 0;)
		excerpt_add(&excerpt, data, (size_t)size);
	excerpt_write(&excerpt, "name fewer paths to see them", job->text);
	return excerpt.total != 0;
}

int tool_diff(struct job *job, struct error *err)
{
	struct vmm_diff diff = { sizeof(diff), .limit_bytes = MAX_DIFF_BYTES };
	AUTO_CLOSE int spool = memfd_create("diff", MFD_CLOEXEC);
	const char *since = job->workshop->checkpoints.count ? MCP_START : NULL;
	AUTO_FREE_TEXTS struct texts paths = { 0 };
	char snapshot[SNAPSHOT_BYTES];
	bool wants_patch = false;

	if (spool < 0)
		return fail_errno(err, "cannot make a file in memory");
	if (member_text(job->arguments, "since", &since, err) < 0 ||
	    member_flag(job->arguments, "patch", &wants_patch, err) < 0 ||
	    member_texts(job->arguments, "paths", &paths, err) < 0 ||
	    (since && find(job->workshop, since, snapshot, err) < 0))
		return -1;
	diff.since = since ? snapshot : NULL;
	diff.paths = paths.items;
	diff.warn = job_note_warning;
	diff.warn_context = job->text;
	diff.format = wants_patch ? VMM_DIFF_PATCH : VMM_DIFF_LIST;
	int result = LIBVMM(err, vmm_diff, job->workshop->sandbox, &diff, spool);
	int has_any = write_diff(job, spool, err);
	if (result == 0 && has_any == 0)
		fputs("Nothing has changed.", job->text);
	return MIN(result, has_any);
}

static void note_end(void *job, const struct vmm_info *info)
{
	if (info->state != VMM_STATE_RUNNING && info->state != VMM_STATE_SLEEPING)
		fprintf(((struct job *)job)->text,
			"[The sandbox had %s, and boots again with its files: %s]\n",
			info->state == VMM_STATE_CRASHED ? "crashed" : "stopped", info->reason);
}

int history_revive(struct job *job, struct error *err)
{
	return LIBVMM(err, vmm_inspect, job->workshop->sandbox, note_end, job)
		       ?: LIBVMM(err, vmm_start, job->workshop->sandbox);
}
