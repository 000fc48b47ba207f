#include "sandbox_requests.h"

#include "fd.h"
#include "lifecycle.h"
#include "sleep.h"
#include "update.h"

static int check_has_not_moved(const struct sandbox *sandbox, struct error *err)
{
	const char *name = sandbox_name(sandbox);

	if (!sandbox->writer.moved_to[0])
		return 0;
	return fail_as(
		err, VMM_ERROR_STATE,
		"the sandbox %s may be running at %s, to which a migration was cut short; if it "
		"is, use `vmm rm %s` here, and if not, `vmm wake --force %s`",
		name, sandbox->writer.moved_to, name, name);
}

int handle_by_waking(struct call call, struct error *err)
{
	struct sandbox *sandbox = call.sandbox;
	const struct outcome *failure = &sandbox->ending.why;

	if (sandbox->sleeper.wake_failed)
		return fail_as(err, (int)failure->value, "%s", failure->why.text);
	if (check_has_not_moved(sandbox, err) < 0)
		return -1;
	call.client->wait = WAIT_TURN;
	return sleep_wake(sandbox, NULL, err) < 0 ? -1 : 0;
}

int handle_check(struct call call, void *body, struct error *err)
{
	(void)body;
	(void)err;
	job_expire_sandbox(call.job);
	if (state_is_being_removed(call.sandbox->state))
		call.client->wait = WAIT_REMOVED;
	return 0;
}

int handle_claim(struct call call, void *body, struct error *err)
{
	int result = job_claim(call.job, call.client, err);

	(void)body;
	if (result == 0) {
		reply_text(call.client->socket, REPLY_ELSEWHERE, 0, "%s", "");
		call.client->wait = WAIT_NOTHING;
	}
	return MIN(result, 0);
}

int handle_start(struct call call, void *body, struct error *err)
{
	const struct start_request *request = body;
	const struct vmm_config given = { .host_environment = request->host_environment };
	struct sandbox *sandbox = call.sandbox;

	if (sandbox->guest ? !state_is_active(sandbox->state) : !sandbox->record.is_persistent)
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is stopping",
			       sandbox_name(sandbox));
	/* From now on it gets the boot's warnings. */
	call.client->wait = WAIT_READY;
	if (sandbox->guest)
		return 0;
	if (request->flags & VMM_WAKE_FORCE)
		sandbox->writer.moved_to[0] = '\0';
	if (check_has_not_moved(sandbox, err) < 0)
		return -1;
	int result = sandbox->state == STATE_SLEEPING ? sleep_wake(sandbox, &given, err)
						      : lifecycle_start(sandbox, &given, err);
	return handler_wait_for(call, result, WAIT_READY);
}

/* Only the guest can write out what it holds, so a sleeper is woken to be stopped. */
static int stop_sleeper(struct call call, uint64_t grace_ms, struct error *err)
{
	if (handle_by_waking(call, err) == 0)
		return 0;
	if (grace_ms) {
		text_append(err->text, sizeof(err->text),
			    "; to drop its memory, use `vmm stop --timeout 0 %s`",
			    sandbox_name(call.sandbox));
		return -1;
	}
	reply_text(call.client->socket, REPLY_WARNING, 0, "its memory is lost, since %s",
		   err->text);
	sleep_discard(call.sandbox, "the sandbox was stopped while it slept");
	call.client->wait = WAIT_REQUEST;
	return 0;
}

int handle_stop(struct call call, void *body, struct error *err)
{
	const struct stop_request *request = body;
	struct sandbox *sandbox = call.sandbox;

	if (sandbox->state == STATE_SLEEPING && stop_sleeper(call, request->grace_ms, err) < 0)
		return -1;
	if (call.client->wait == WAIT_TURN)
		return 0;
	if (sandbox->guest)
		call.client->wait = WAIT_STOPPED;
	else if (sandbox->record.lost_write)
		return fail(err, "%s", sandbox->record.lost_write);
	job_stop_sandbox(call.job, request->grace_ms, "the sandbox was stopped");
	return 0;
}

int handle_update(struct call call, void *body, struct error *err)
{
	const struct vmm_config *changes = &((const struct update_request *)body)->config;
	struct sandbox *sandbox = call.sandbox;
	int result = update_sandbox(sandbox, changes, err);

	if (result <= 0 || (!sandbox->guest && sandbox->state != STATE_SLEEPING))
		return handler_wait_for(call, result, WAIT_REQUEST);
	if (config_wants_gateway(changes) && sandbox->network.config->warning.text[0])
		reply_text(call.client->socket, REPLY_WARNING, 0, "%s",
			   sandbox->network.config->warning.text);
	if (changes->cpus || changes->memory_bytes || changes->disk_bytes)
		reply_text(
			call.client->socket, REPLY_WARNING, 0,
			"`--cpus`, `--memory` and `--disk-size` take effect when the sandbox next "
			"starts");
	return 0;
}

int handle_remove(struct call call, void *body, struct error *err)
{
	const struct remove_request *request = body;

	(void)err;
	call.sandbox->removes_volumes |= request->flags & VMM_REMOVE_VOLUMES;
	call.client->wait = WAIT_REMOVED;
	job_remove_sandbox(call.job, "the sandbox was removed");
	return 0;
}

int handle_tether(struct call call, void *body, struct error *err)
{
	(void)body;
	(void)err;
	call.client->wait = WAIT_TETHER;
	reply_text(call.client->socket, REPLY_STARTED, 0, "%s", "");
	return 0;
}

static int reply_with_file(struct client *client, const char *text, size_t size, struct error *err)
{
	AUTO_CLOSE int file = fd_holding(text, size);

	if (file < 0)
		return fail_errno(err, "cannot make a file in memory");
	client_finish(client, 0, file, NULL);
	return 0;
}

int handle_list_tasks(struct call call, void *body, struct error *err)
{
	struct sandbox *sandbox = call.sandbox;
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	(void)body;
	int result = sandbox->state == STATE_SLEEPING ? sleep_load_tasks(sandbox, err) : 1;
	if (result <= 0)
		return handler_wait_for(call, result, WAIT_REQUEST);
	if (tasks_list(&sandbox->tasks, &text, &size, err) < 0)
		return -1;
	return reply_with_file(call.client, text, size, err);
}

int handle_stats(struct call call, void *body, struct error *err)
{
	struct sandbox *sandbox = call.sandbox;
	AUTO_FREE char *text = NULL;
	struct vmm_stats stats;
	size_t size;

	(void)body;
	usage_measure(&sandbox->record, sandbox->writer.directory.fd, sandbox->guest, &stats);
	if (fields_write(stats_fields, &stats, &text, &size, err) < 0)
		return -1;
	return reply_with_file(call.client, text, size, err);
}

/* A sandbox on another network must not even wake this one. */
int handle_connect(struct call call, void *body, struct error *err)
{
	struct sandbox *sandbox = call.sandbox;

	if (peers_check(&sandbox->record.config, body, err) < 0)
		return -1;
	if (sandbox->state == STATE_SLEEPING)
		return handle_by_waking(call, err);
	if (!guest_can_be_called(sandbox->guest))
		return fail_as(err, VMM_ERROR_STATE, "the sandbox %s is starting",
			       sandbox_name(sandbox));
	return network_accept_peer(&sandbox->network, body, err);
}

static int begin_save(struct call call, const struct save_spec *spec, struct error *err)
{
	call.client->wait = WAIT_SAVED;
	return sandbox_begin_save(call.sandbox, spec, err);
}

int handle_snapshot(struct call call, void *body, struct error *err)
{
	const struct snapshot_request *request = body;
	const struct save_spec spec = { SAVE_SNAPSHOT, request->name, request->draft,
					.flags = request->flags };

	return begin_save(call, &spec, err);
}

/* A copy is not saved with the guest, so the sleep waits for each that will end by itself. */
int handle_sleep(struct call call, void *body, struct error *err)
{
	struct sandbox *sandbox = call.sandbox;

	(void)body;
	if (sandbox->state == STATE_SLEEPING)
		return 0;
	tasks_end_endless(&sandbox->tasks);
	if (tasks_have_agent_request(&sandbox->tasks)) {
		call.client->wait = WAIT_TURN;
		return 0;
	}
	return begin_save(call, &(struct save_spec){ .kind = SAVE_SLEEP }, err);
}

int handle_migrate(struct call call, void *body, struct error *err)
{
	const struct migrate_request *request = body;
	const struct save_spec spec = { SAVE_MIGRATION, request->destination, .tap = request->tap,
					.rootfs = request->rootfs, .link = request->fds.link };

	return begin_save(call, &spec, err);
}
