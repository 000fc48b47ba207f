/* Inspects and lists sandboxes from their records, and collects garbage. */
#include <string.h>
#include <sys/file.h>

#include "fd.h"
#include "image_use.h"
#include "mentions.h"
#include "retention.h"
#include "rpc.h"
#include "text.h"
#include "upgrade.h"
#include "variable_names.h"

const char *vmm_state_name(enum vmm_state state)
{
	static const char *const names[] = {
		[VMM_STATE_STARTING] = "starting", [VMM_STATE_RUNNING] = "running",
		[VMM_STATE_STOPPING] = "stopping", [VMM_STATE_STOPPED] = "stopped",
		[VMM_STATE_CRASHED] = "crashed",   [VMM_STATE_DEAD] = "dead",
		[VMM_STATE_SLEEPING] = "sleeping",
	};

	return (size_t)state < ARRAY_LEN(names) ? names[state] : "unknown";
}

/* Has a supervisor check the sandbox. Returns 1 if that removes it. */
static int ask_to_check(const struct record *record, struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, (struct api_listener){ 0 });
	if (rpc_call(&rpc, REQUEST(check_request, { record->config.name, record->id }), err) < 0)
		return err->code == VMM_ERROR_NOT_FOUND ? 0 : -1;
	return rpc.reply.value != 0;
}

void records_free_name(const char *name)
{
	struct record record;
	struct error ignored;
	AUTO_CLOSE int sandboxes = name ? home_open(HOME_SANDBOXES, &ignored) : -1;

	if (sandboxes < 0 || record_examine(sandboxes, name, &record, &ignored) < 0)
		return;
	if (record_is_garbage(&record))
		ask_to_check(&record, &ignored);
	record_free(&record);
}

static int remove_if_dead_spare(void *context, int sandboxes, const char *name, struct error *err)
{
	struct record record;

	(void)context;
	if (record_examine(sandboxes, name, &record, err) < 0)
		return 0;
	if (record.is_spare && !record.has_supervisor)
		ask_to_check(&record, err);
	record_free(&record);
	return 0;
}

void records_remove_dead_spares(void)
{
	struct error ignored;

	home_walk(HOME_SANDBOXES, remove_if_dead_spare, NULL, &ignored);
}

int records_examine(int sandboxes, const char *name, struct record *record, struct error *err)
{
	if (record_examine(sandboxes, name, record, err) < 0)
		return -1;
	upgrade_release_sleeper(sandboxes, record);
	if (record->has_supervisor ||
	    !(record_has_expired(record) || record->state == VMM_STATE_SLEEPING) ||
	    ask_to_check(record, err) < 0)
		return 0;
	record_free(record);
	return record_examine(sandboxes, name, record, err);
}

static void show(const struct record *record, vmm_info_fn *found, void *context)
{
	AUTO_FREE const char **names = variable_names(record->command.environment, NULL);
	struct vmm_config config = record->config;
	struct vmm_command defaults = record->command;
	char reason[TEXT_MESSAGE_BYTES] = "";

	text_append(reason, sizeof(reason), "%s", record->reason ?: "");
	mentions_translate(reason, sizeof(reason));
	config.cloud_init = config.cloud_init ? "" : NULL;
	defaults.environment = defaults.environment ? names : NULL;
	found(context, &(struct vmm_info){
			       .size = sizeof(struct vmm_info),
			       .name = record->config.name,
			       .id = record->id ?: "",
			       .state = (enum vmm_state)record->state,
			       .reason = reason,
			       .lasting = record->is_persistent,
			       .created_at_ms = record->created_at_ms,
			       .started_at_ms = record->started_at_ms,
			       .expires_at_ms = record->expires_at_ms,
			       .supervisor_pid = record->supervisor_pid,
			       .monitor_pid = record->monitor_pid,
			       .config = &config,
			       .defaults = &defaults,
			       .image_digest = record->image_digest,
			       .environment_with_values = record->command.environment,
			       .cloud_init_text = record->config.cloud_init,
		       });
}

int vmm_inspect(struct vmm_sandbox *sandbox, vmm_info_fn *found, void *context,
		struct vmm_error *error)
{
	struct record record;
	struct error err;
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, &err);

	if (sandboxes < 0 || records_examine(sandboxes, sandbox->name, &record, &err) < 0)
		return api_result(-1, &err, error);
	bool is_another = record.id && sandbox->id[0] && strcmp(record.id, sandbox->id) != 0;
	if (!is_another)
		show(&record, found, context);
	record_free(&record);
	return api_result(is_another ? record_refuse_replaced(sandbox->name, &err) : 0, &err,
			  error);
}

static bool has_label(const struct record *record, const char *wanted)
{
	FOR_EACH_TEXT (label, record->config.labels) {
		const char *rest = text_after(*label, wanted);

		if (rest && (!*rest || (*rest == '=' && !strchr(wanted, '='))))
			return true;
	}
	return false;
}

struct listing {
	const char *const *labels;
	vmm_info_fn *found;
	void *context;
};

/* A name may have gone since the directory was read, or be of some file that is not ours. */
static int ignore_if_no_sandbox(const struct error *err)
{
	return err->code == VMM_ERROR_NOT_FOUND || err->code == VMM_ERROR_INVALID ? 0 : -1;
}

static int list_one(void *context, int sandboxes, const char *name, struct error *err)
{
	const struct listing *listing = context;
	struct record record;

	if (records_examine(sandboxes, name, &record, err) < 0)
		return ignore_if_no_sandbox(err);
	bool matches = !record.is_spare;
	FOR_EACH_TEXT (label, listing->labels)
		matches &= has_label(&record, *label);
	if (matches)
		show(&record, listing->found, listing->context);
	record_free(&record);
	return 0;
}

int vmm_list(const char *const *labels, vmm_info_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { labels, found, context };
	struct error err;

	return api_result(home_walk(HOME_SANDBOXES, list_one, &listing, &err), &err, error);
}

struct collection {
	vmm_name_fn *removed;
	void *context;
	int result;
	struct error first_failure;
};

static void note_result(struct collection *collection, int result, const struct error *err)
{
	if (result < 0 && collection->result == 0) {
		collection->result = -1;
		collection->first_failure = *err;
	}
}

/*
 * A TTL and a sleeping sandbox's ports need a supervisor. If one has died, its cgroup, socket and
 * saved memory need to be removed.
 */
static bool needs_check(const struct record *record)
{
	return record_is_garbage(record) ||
	       (!record->has_supervisor &&
		(record->expires_at_ms || record->cgroup || record->vsock_file ||
		 record->state == VMM_STATE_SLEEPING || record->memory));
}

static int collect_one(void *context, int sandboxes, const char *name, struct error *err)
{
	struct collection *collection = context;
	struct record record;

	if (record_examine(sandboxes, name, &record, err) < 0) {
		note_result(collection, ignore_if_no_sandbox(err), err);
		return 0;
	}
	upgrade_release_sleeper(sandboxes, &record);
	int result = needs_check(&record) ? ask_to_check(&record, err) : 0;
	record_free(&record);
	note_result(collection, result, err);
	if (result > 0 && collection->removed)
		collection->removed(collection->context, name);
	return 0;
}

int vmm_gc_keeping_logs(uint64_t keep_ms, vmm_name_fn *removed, void *context,
			struct vmm_error *error)
{
	struct collection collection = { removed, context, .result = 0 };
	struct error err;

	note_result(&collection, home_sweep(HOME_SANDBOXES, &err), &err);
	note_result(&collection, home_sweep(HOME_VOLUMES, &err), &err);
	note_result(&collection, home_sweep(HOME_SNAPSHOTS, &err), &err);
	note_result(&collection, home_sweep(HOME_POOLS, &err), &err);
	note_result(&collection, home_sweep(HOME_KEYS, &err), &err);
	note_result(&collection, home_walk(HOME_SANDBOXES, collect_one, &collection, &err), &err);
	note_result(&collection, retention_apply(keep_ms, &err), &err);
	AUTO_CLOSE int images = image_lock_store(LOCK_EX, &err);
	note_result(&collection, images < 0 ? -1 : image_prune(images, &err), &err);
	return api_result(collection.result, &collection.first_failure, error);
}

int vmm_gc(vmm_name_fn *removed, void *context, struct vmm_error *error)
{
	return vmm_gc_keeping_logs(RETENTION_DEFAULT_MS, removed, context, error);
}
