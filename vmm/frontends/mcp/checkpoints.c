/*
 * The tools checkpoint, rollback and diff. A checkpoint is a snapshot, and a rollback replaces the
 * sandbox with a clone of one.
 */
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
static const char *name_snapshot(const struct mcp_server *server, size_t index,
				 char name[SNAPSHOT_BYTES])
{
	snprintf(name, SNAPSHOT_BYTES, "%s%zu", server->prefix, index);
	return name;
}

static int add(struct mcp_server *server, const char *name, unsigned flags, struct error *err)
{
	char snapshot[SNAPSHOT_BYTES];

	return LIBVMM(err, vmm_snapshot_create, server->sandbox,
		      name_snapshot(server, server->checkpoints.count, snapshot), flags)
		       ?: texts_add(&server->checkpoints, err, "%s", name);
}

int checkpoints_begin(struct mcp_server *server, struct error *err)
{
	struct error why;

	if (LIBVMM(err, vmm_create, &server->config, &server->defaults, &server->sandbox) < 0)
		return -1;
	if (server->config.ttl_ms && server->config.ttl_ms != VMM_UNLIMITED)
		server->expires_at_ms = clock_wall_ms() + server->config.ttl_ms;
	if (add(server, MCP_START, VMM_SNAPSHOT_DISK_ONLY, &why) < 0)
		say("warning: there will be no checkpoints: %s", why.text);
	return 0;
}

/* If two checkpoints have the same name, this finds the later one. */
static int find(const struct mcp_server *server, const char *name, char snapshot[SNAPSHOT_BYTES],
		struct error *err)
{
	char known[512] = "";

	for (size_t i = server->checkpoints.count; i--;) {
		if (strcmp(server->checkpoints.items[i], name) == 0)
			return name_snapshot(server, i, snapshot), 0;
		text_append(known, sizeof(known), "%s%s", known[0] ? ", " : "",
			    server->checkpoints.items[i]);
	}
	return fail(err, "there is no checkpoint '%.80s'; there are: %s", name,
		    known[0] ? known : "none");
}

int tool_checkpoint(struct tool_call *call, struct error *err)
{
	struct mcp_server *server = call->server;
	char numbered[32];
	const char *name = numbered;

	snprintf(numbered, sizeof(numbered), "checkpoint-%zu", server->checkpoints.count);
	if (member_text(call->arguments, "name", &name, err) < 0)
		return -1;
	if (!name[0] || strlen(name) > MAX_NAME_BYTES || strcmp(name, MCP_START) == 0)
		return fail(err, "name must have from 1 to %d bytes, and not be " MCP_START,
			    MAX_NAME_BYTES);
	if (server->checkpoints.count > MAX_CHECKPOINTS)
		return fail(err, "there are %d checkpoints, which is the limit", MAX_CHECKPOINTS);
	if (add(server, name, 0, err) < 0)
		return -1;
	fprintf(call->text, "Saved the checkpoint '%s'.", name);
	return 0;
}

int tool_rollback(struct tool_call *call, struct error *err)
{
	struct mcp_server *server = call->server;
	const struct texts *checkpoints = &server->checkpoints;
	const char *name =
		checkpoints->count ? checkpoints->items[checkpoints->count - 1] : MCP_START;
	const struct vmm_command defaults = { sizeof(defaults),
					      .output_bytes = server->defaults.output_bytes };
	struct vmm_config config = server->config;
	char snapshot[SNAPSHOT_BYTES];
	uint64_t now_ms = clock_wall_ms();

	if (member_text(call->arguments, "name", &name, err) < 0 ||
	    find(server, name, snapshot, err) < 0)
		return -1;
	if (server->expires_at_ms && server->expires_at_ms <= now_ms)
		return fail(err, "the sandbox's time to live has passed");
	if (server->sandbox && LIBVMM(err, vmm_remove, server->sandbox, 0) < 0 &&
	    err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	vmm_close(server->sandbox);
	frontend_choose_snapshot(&config, snapshot);
	config.ttl_ms = server->expires_at_ms ? server->expires_at_ms - now_ms : 0;
	if (LIBVMM(err, vmm_create, &config, &defaults, &server->sandbox) < 0)
		return -1;
	fprintf(call->text, "Rolled back to the checkpoint '%s'.", name);
	return 0;
}

static int write_diff(struct tool_call *call, int spool, struct error *err)
{
	AUTO_CLOSE_EXCERPT struct excerpt excerpt = { 0 };
	char data[64 * KIB];

	if (!excerpt_open(&excerpt, call->server->result_bytes))
		return fail(err, "out of memory");
	for (ssize_t size; (size = fd_read_at(spool, data, sizeof(data), excerpt.total)) > 0;)
		excerpt_add(&excerpt, data, (size_t)size);
	excerpt_write(&excerpt, "name fewer paths to see them", call->text);
	return excerpt.total != 0;
}

int tool_diff(struct tool_call *call, struct error *err)
{
	struct vmm_diff diff = { sizeof(diff), .limit_bytes = MAX_DIFF_BYTES };
	AUTO_CLOSE int spool = memfd_create("diff", MFD_CLOEXEC);
	const char *since = call->server->checkpoints.count ? MCP_START : NULL;
	AUTO_FREE_TEXTS struct texts paths = { 0 };
	char snapshot[SNAPSHOT_BYTES];
	bool wants_patch = false;

	if (spool < 0)
		return fail_errno(err, "cannot make a file in memory");
	if (member_text(call->arguments, "since", &since, err) < 0 ||
	    member_flag(call->arguments, "patch", &wants_patch, err) < 0 ||
	    member_texts(call->arguments, "paths", &paths, err) < 0 ||
	    (since && find(call->server, since, snapshot, err) < 0))
		return -1;
	diff.since = since ? snapshot : NULL;
	diff.paths = paths.items;
	diff.warn = call_add_warning;
	diff.warn_context = call->text;
	diff.format = wants_patch ? VMM_DIFF_PATCH : VMM_DIFF_LIST;
	int result = LIBVMM(err, vmm_diff, call->server->sandbox, &diff, spool);
	int has_any = write_diff(call, spool, err);
	if (result == 0 && has_any == 0)
		fputs("Nothing has changed.", call->text);
	return MIN(result, has_any);
}

static void note_end(void *call, const struct vmm_info *info)
{
	if (info->state != VMM_STATE_RUNNING && info->state != VMM_STATE_SLEEPING)
		fprintf(((struct tool_call *)call)->text,
			"[The sandbox had %s, and boots again with its files: %s]\n",
			info->state == VMM_STATE_CRASHED ? "crashed" : "stopped", info->reason);
}

int checkpoints_restart_if_stopped(struct tool_call *call, struct error *err)
{
	return LIBVMM(err, vmm_inspect, call->server->sandbox, note_end, call)
		       ?: LIBVMM(err, vmm_start, call->server->sandbox);
}
