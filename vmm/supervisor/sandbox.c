#include "sandbox.h"

/* Each write of the record reserves these, so few commands need one. */
#define TASK_IDS_AT_ONCE 100

int sandbox_init(struct sandbox *sandbox, struct error *err)
{
	sandbox->events.log.fd = -1;
	sandbox->tasks.events = &sandbox->events;
	sandbox->tasks.session.config = &sandbox->record.config;
	sandbox->inputs.helper = HELPER_NONE;
	save_init(&sandbox->save);
	network_init(&sandbox->network, &sandbox->record, &sandbox->events, sandbox->writer.cgroup);
	return record_writer_init(&sandbox->writer, &sandbox->record, err);
}

int sandbox_write_record(struct sandbox *sandbox, struct error *err)
{
	const struct outcome *loss = lost_writes_error(&sandbox->lost_writes, false);
	struct record *record = &sandbox->record;
	bool has_monitor = sandbox->guest && record->state != VMM_STATE_SLEEPING;
	uint64_t reserved_ids = record->next_task;

	record->lost_write = loss ? loss->why.text : NULL;
	record->monitor_pid = has_monitor ? (uint64_t)sandbox->guest->monitor.jail.pid : 0;
	record->next_task = sandbox->tasks.next_id + (sandbox->guest ? TASK_IDS_AT_ONCE : 0);
	if (record_writer_save(&sandbox->writer, err) == 0)
		return 0;
	record->next_task = reserved_ids;
	return -1;
}

/* If the record went on saying that it runs, our exit would be taken for a kill. */
void sandbox_write_record_at_rest(struct sandbox *sandbox)
{
	if (sandbox_write_record(sandbox, NULL) == 0)
		return;
	audit_log_release(&sandbox->events.log);
	sandbox_write_record(sandbox, NULL);
}

/* The one place where the state changes. */
static void set_state(struct sandbox *sandbox, enum state state, const char *reason)
{
	sandbox->state = state;
	sandbox->record.state = state_public(state);
	if (reason)
		record_writer_set_reason(&sandbox->writer, reason);
}

void sandbox_adopt_state(struct sandbox *sandbox)
{
	set_state(sandbox, state_after_adoption((enum vmm_state)sandbox->record.state),
		  record_is_active(&sandbox->record) ? RECORD_LOST : NULL);
}

void sandbox_transition(struct sandbox *sandbox, enum trigger trigger, const char *reason)
{
	uint64_t stored_state = sandbox->record.state;

	set_state(sandbox, state_next(sandbox->state, trigger), reason);
	if (!sandbox->guest && sandbox->state != STATE_ERASING)
		sandbox_write_record_at_rest(sandbox);
	/* If the guest has ended, the next transition is a moment away. */
	else if (sandbox->guest && !sandbox->guest->end && sandbox->record.state != stored_state)
		sandbox_write_record(sandbox, NULL);
}

int sandbox_try_transition(struct sandbox *sandbox, enum trigger trigger, struct error *err)
{
	enum state before = sandbox->state;

	set_state(sandbox, state_next(before, trigger), "");
	/* The record of a new sandbox has said from the start that it is booting. */
	if (before == STATE_NEW || sandbox_write_record(sandbox, err) == 0)
		return 0;
	set_state(sandbox, before, NULL);
	return -1;
}

void sandbox_sync_log(struct sandbox *sandbox, enum client_wait wait)
{
	struct error err;

	if (sandbox->record.is_persistent && audit_log_sync(&sandbox->events.log, &err) < 0)
		clients_warn(&sandbox->clients, wait, err.text);
}

int sandbox_begin_save(struct sandbox *sandbox, const struct save_spec *spec, struct error *err)
{
	const struct save_source source = {
		.is_run = sandbox->is_run,
		.writer = &sandbox->writer,
		.events = &sandbox->events,
		.clients = &sandbox->clients,
		.tasks = &sandbox->tasks,
		.guest = sandbox->guest,
		.lost_writes = &sandbox->lost_writes,
		.network = &sandbox->network,
	};

	return save_begin(&sandbox->save, &source, spec, err);
}

void sandbox_sample_usage(struct sandbox *sandbox, bool is_last)
{
	struct guest *guest = sandbox->guest;

	if (!usage_is_due(&sandbox->usage, guest, is_last))
		return;
	lost_writes_check(&sandbox->lost_writes, guest);
	usage_sample(&sandbox->usage, guest, sandbox->writer.directory.fd, is_last);
	if (!save_is_under_way(&sandbox->save))
		dirty_log_review(&guest->dirty_log, &guest->monitor, &guest->config,
				 sandbox->usage.cpu_ms);
}
