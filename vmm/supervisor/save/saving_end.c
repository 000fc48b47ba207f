/* What becomes of the sandbox when a save has succeeded, or has failed. */
#include "fd.h"
#include "reply.h"
#include "saving.h"

static json_t *count_pause(const struct saving *saving)
{
	return json_count(saving->pause_ns / 1000);
}

/* A fork's children get the values of the secrets, which no file ever has. */
static int write_inheritance(const struct terms *terms, struct error *err)
{
	const struct vmm_config lent = { .host_environment = terms ? terms->variables : NULL };
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (fields_write(inheritance_fields, &lent, &text, &size, err) < 0)
		return -1;
	int file = fd_holding(text, size);
	explicit_bzero(text, size);
	return file < 0 ? fail_errno(err, "cannot make a file in memory") : file;
}

static int finish_snapshot(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	AUTO_CLOSE int inheritance =
		saving->is_for_fork ? write_inheritance(sandbox->network.terms, err) : -1;

	memcpy(sandbox->frozen, saving->frozen, sizeof(sandbox->frozen));
	lifecycle_save(sandbox, NULL);
	if ((saving->is_for_fork && inheritance < 0) ||
	    (!saving->is_for_diff &&
	     events_record(&sandbox->events, EVENT_SNAPSHOT,
			   json_pack("{so sb sb so}", "name", json_text(saving->name), "fork",
				     saving->is_for_fork, "disk_only", saving->is_disk_only,
				     "pause_us", count_pause(saving)),
			   err) < 0))
		return -1;
	lifecycle_sweep(sandbox);
	clients_conclude(sandbox, WAIT_SAVED, 0, inheritance, NULL);
	return 0;
}

static void finish_migration(struct sandbox *sandbox)
{
	const struct saving *saving = &sandbox->saving;
	struct error why;

	events_record(&sandbox->events, EVENT_MIGRATED,
		      json_pack("{so so sI}", "destination", json_text(saving->name), "pause_us",
				count_pause(saving), "held_percent",
				(json_int_t)saving->hold_percent),
		      NULL);
	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->wait == WAIT_SAVED)
			client->wait = WAIT_REMOVED;
		else if (client->task && task_is_in_guest(client->task) && !client->task->is_copy)
			reply_text(client->socket, REPLY_WARNING, 0,
				   "the command goes on; follow it there with: vmm attach %s %u",
				   sandbox->directory.name, client->task->id);
	}
	error_set(&why, 0, "the sandbox moved to %s", saving->name);
	lifecycle_remove(sandbox, outcome_of(REPLY_ERROR, VMM_ERROR_STATE, why.text));
}

int saving_finish(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	saving_end_helper(saving);
	if (saving->memory[0]) {
		memcpy(sandbox->memory, saving->memory, sizeof(sandbox->memory));
		sandbox->guest->has_base = true;
	}
	if (saving->kind == ORDER_SNAPSHOT)
		return finish_snapshot(sandbox, err);
	if (saving->kind == ORDER_MIGRATE)
		finish_migration(sandbox);
	else if (sleep_begin(sandbox, err) < 0)
		return -1;
	clients_conclude(sandbox, WAIT_SAVED, 0, -1, NULL);
	return 0;
}

bool saving_give_up(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	saving_end_helper(saving);
	saving_explain(sandbox, err);
	if (saving->phase == SAVING_LET_GO)
		text_append(err->text, sizeof(err->text),
			    "; it may be running there, so it will not run here. If it is not, "
			    "use vmm "
			    "wake --force %s",
			    sandbox->directory.name);
	else if (saving->kind == ORDER_MIGRATE)
		sandbox->moved_to[0] = '\0';
	if (!sandbox->moved_to[0])
		saving_resume(sandbox);
	if (sandbox->guest && !sandbox->guest->has_base)
		sandbox->memory[0] = '\0';
	/* After any other failure, the stored record may name a layer that we do not. */
	if (lifecycle_save(sandbox, NULL) == 0 || errno == ENOSPC || errno == EDQUOT)
		lifecycle_sweep(sandbox);
	events_record_reason(&sandbox->events, EVENT_SAVE_FAILED, err->text);
	clients_conclude(sandbox, WAIT_SAVED, -1, -1, err);
	return sandbox->guest && sandbox->moved_to[0];
}

void saving_cancel(struct sandbox *sandbox, const char *why)
{
	struct error err;

	if (!saving_is_on(&sandbox->saving))
		return;
	(void)fail_as(&err, VMM_ERROR_STATE, "%s", why);
	if (saving_give_up(sandbox, &err))
		guest_switch_off(sandbox->guest);
}
