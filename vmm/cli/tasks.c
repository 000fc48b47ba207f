/* vmm ps and kill. */
#include <signal.h>

#include "clock.h"
#include "listing.h"
#include "signal_name.h"

bool cli_parse_task_id(const char *text, uint64_t *id)
{
	if (text_to_number(text, UINT64_MAX, id))
		return true;
	say("'%s' is not a command's id, which is a number; see vmm ps", text);
	return false;
}

static void list_task(void *context, const struct vmm_task_info *task)
{
	const char *state = task->ended_at_ms ? "exited" : "running";
	uint64_t end_ms = MAX(task->ended_at_ms ?: clock_wall_ms(), task->started_at_ms);
	struct listing *listing = context;

	if (listing->json) {
		listing_add_object(
			listing,
			json_pack("{so ss so sb so so ss}", "id", json_count(task->id), "state",
				  state, "status",
				  task->ended_at_ms ? json_count(task->status) : json_null(),
				  "background", task->background != 0, "started_at",
				  listing_json_time(task->started_at_ms), "ended_at",
				  listing_json_time(task->ended_at_ms), "command",
				  task->command ?: ""));
		return;
	}
	struct quantity id = quantity_format_number(task->id),
			status = quantity_format_number(task->status);
	struct quantity time = quantity_format_duration(end_ms - task->started_at_ms);
	listing_add_row(listing,
			(const char *[]){ id.text, state, task->ended_at_ms ? status.text : "-",
					  time.text, task->background ? "yes" : "no", task->command,
					  NULL });
}

int command_ps(struct invocation *invocation)
{
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_error error;

	if (!sandbox)
		return STATUS_FAILED;
	struct listing listing =
		listing_begin(invocation, (const char *[]){ "ID", "STATE", "STATUS", "TIME",
							    "BACKGROUND", "COMMAND", NULL });
	return listing_end(&listing, vmm_list_tasks(sandbox, list_task, &listing, &error), &error);
}

int command_kill(struct invocation *invocation)
{
	int signal = invocation->signal ? signal_name_parse(invocation->signal) : SIGKILL;
	struct vmm_error error;
	uint64_t id;

	if (signal <= 0)
		return say("--signal '%s' is not a signal, such as TERM or 15", invocation->signal);
	if (!cli_parse_task_id(invocation->operands[1], &id))
		return STATUS_FAILED;
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	return sandbox ? say_result(vmm_kill(sandbox, id, signal, &error), &error) : STATUS_FAILED;
}
