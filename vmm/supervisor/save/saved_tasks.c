#include "saved_tasks.h"

#include "fd.h"
#include "text_stream.h"

static bool is_kept(const struct task *task)
{
	return task->finished ? task->background && !task->forgotten
			      : task_is_in_guest(task) && !task->is_agent_request;
}

/* Returns a file with the supervisor's part of the state. */
static int write_our_part(const struct agent *agent, const struct names *names, struct error *err)
{
	struct tasks *tasks = agent->tasks;
	struct session_saved_head head = { tasks->next_id, tasks->counters,
					   .names = MIN(names->count, NAMES_MAX),
					   .boot_id = agent->cloning.answer.boot_id };
	struct session_saved_task saved;
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	AUTO_FCLOSE FILE *out = text_stream_open(&bytes, &size);

	if (!out)
		return fail(err, "out of memory");
	head.forgotten_names = names->count - head.names;
	FOR_EACH_IN (task, tasks)
		head.tasks += is_kept(task);
	fwrite(&head, sizeof(head), 1, out);
	for (uint64_t i = head.forgotten_names; i < names->count; i++) {
		const struct name *name = &names->items[i % NAMES_MAX];
		struct session_saved_name entry = { .address = name->address == names_address_for(i)
								       ? 0
								       : name->address };

		memcpy(entry.text, name->text, sizeof(name->text));
		memcpy(entry.peer, name->peer, sizeof(name->peer));
		fwrite(&entry, sizeof(entry), 1, out);
	}
	FOR_EACH_IN (task, tasks) {
		task_save(task, &saved);
		if (is_kept(task))
			fwrite(&saved, sizeof(saved), 1, out);
	}
	return ferror(out) ? fail(err, "out of memory") : session_make_input(bytes, size, err);
}

int saved_tasks_write(const struct agent *agent, const struct names *names, struct error *err)
{
	/* The session has reported all that it has done, so after this both sides agree. */
	tasks_pump(agent->tasks);
	AUTO_CLOSE int ours = write_our_part(agent, names, err);
	int theirs, result = ours < 0 ? -1 : session_make_output(&theirs, err);
	if (result < 0)
		return -1;
	session_send_fds(&agent->tasks->session, (struct session_request){ .kind = SESSION_SAVE },
			 (int[]){ fd_take(&ours), theirs }, 2);
	return result;
}
