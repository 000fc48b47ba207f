/* Keeps the stored record, and the files that it names, in step with the sandbox. */
#include <unistd.h>

#include "sandbox.h"

#define TASK_IDS_AT_ONCE 100 /* are set aside by each save, so that few commands need one */
#define SAVE_RETRY_MS 1000

/* clang-format off */
#define TEXT(name) { offsetof(struct sandbox, name), sizeof(((struct sandbox *)0)->name), offsetof(struct record, name) }
/* clang-format on */

/* The record's texts that change, and so are kept in the sandbox. */
static const struct text {
	size_t offset, capacity, in_record;
} texts[] = { TEXT(cgroup), TEXT(vsock_file), TEXT(reason),   TEXT(top),
	      TEXT(frozen), TEXT(memory),     TEXT(moved_to), TEXT(rootfs_digest) };

static const char **in_record(struct sandbox *sandbox, const struct text *text)
{
	return (void *)((char *)&sandbox->record + text->in_record);
}

static void show_texts(struct sandbox *sandbox)
{
	FOR_EACH (text, texts) {
		const char *ours = (char *)sandbox + text->offset;

		*in_record(sandbox, text) = ours[0] ? ours : NULL;
	}
}

void lifecycle_take_texts(struct sandbox *sandbox)
{
	FOR_EACH (text, texts)
		snprintf((char *)sandbox + text->offset, text->capacity, "%s",
			 *in_record(sandbox, text) ?: "");
	show_texts(sandbox);
}

int lifecycle_save(struct sandbox *sandbox, struct error *err)
{
	struct record *record = &sandbox->record;
	const struct outcome *loss = lost_writes_error(&sandbox->lost_writes, false);
	bool has_monitor = sandbox->guest && record->state != VMM_STATE_SLEEPING;
	struct error ignored;

	show_texts(sandbox);
	record->lost_write = loss ? loss->why.text : NULL;
	record->supervisor_pid = (uint64_t)getpid();
	record->monitor_pid = has_monitor ? (uint64_t)sandbox->guest->monitor.process.pid : 0;
	uint64_t before = record->next_task;
	record->next_task = sandbox->tasks.next_id + (sandbox->guest ? TASK_IDS_AT_ONCE : 0);
	sandbox->save_retry_ns = CLOCK_NEVER;
	if (record_save(sandbox->directory.fd, record, err ?: &ignored) == 0)
		return 0;
	/* For as long as we hold the lock, the old record is believed. */
	sandbox->save_retry_ns = clock_after_ms(SAVE_RETRY_MS);
	record->next_task = before;
	return -1;
}

void lifecycle_sweep(struct sandbox *sandbox)
{
	const struct record *record = &sandbox->record;

	if (!record->is_persistent || saving_is_on(&sandbox->saving))
		return;
	if (!sandbox->guest && !sleep_is_on(sandbox))
		sandbox->memory[0] = '\0';
	show_texts(sandbox);
	chain_sweep(sandbox->directory.fd,
		    (const char *[]){ record_top(record), sandbox->frozen, sandbox->memory,
				      record->origin ?: "", NULL });
	if (!sleep_is_on(sandbox))
		unlinkat(sandbox->directory.fd, CHECKPOINT_FILE, 0);
}

void lifecycle_sync_log(struct sandbox *sandbox, enum client_wait wait)
{
	struct error err;

	if (sandbox->record.is_persistent && audit_log_sync(&sandbox->events.log, &err) < 0)
		clients_tell(sandbox, wait, REPLY_WARNING, 0, err.text);
}

void lifecycle_enter_state(struct sandbox *sandbox, enum vmm_state state, const char *reason)
{
	sandbox->record.state = state;
	sandbox->reason[0] = '\0';
	text_append_escaped(sandbox->reason, sizeof(sandbox->reason), reason, strlen(reason));
	if ((sandbox->goal == GOAL_REMOVE && !sandbox->guest) ||
	    lifecycle_save(sandbox, NULL) == 0 || sandbox->guest)
		return;
	/* If the record goes on saying that it runs, our exit will be taken for a kill. */
	audit_log_release(&sandbox->events.log);
	lifecycle_save(sandbox, NULL);
}
