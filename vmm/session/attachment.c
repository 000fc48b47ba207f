#include "attachment.h"

#include <fcntl.h>

#include "fd.h"
#include "notify.h"

static void report_end(uint32_t id, uint64_t missed_bytes)
{
	notify(SESSION_DETACHED, id, &missed_bytes, sizeof(missed_bytes));
}

void attachments_add(struct attachments *all, uint32_t id, const struct session_attach *spec,
		     struct task_io *task, int stdio[3])
{
	if (!task || all->count == ARRAY_LEN(all->items)) {
		report_end(id, 0);
		return;
	}
	for (int i = 0; i < 3; i++)
		fd_set_nonblocking(stdio[i]);
	struct attachment *attachment = &all->items[all->count++];
	*attachment = (struct attachment){ id, *spec, task, .input = -1 };
	for (int i = 0; i < 2; i++)
		attachment->readers[i] = (struct backlog_reader){
			&task->backlogs[i],
			.fd = spec->reads_output ? fd_take(&stdio[WIRE_STDOUT + i]) : -1
		};
	if (task->spec.takes_input)
		attachment->input = fd_take(&stdio[WIRE_STDIN]);
}

static void remove_at(struct attachments *all, size_t index)
{
	struct attachment *attachment = &all->items[index];

	FOR_EACH (reader, attachment->readers)
		fd_close(&reader->fd);
	fd_close(&attachment->input);
	*attachment = all->items[--all->count];
}

void attachments_remove(struct attachments *all, uint32_t id)
{
	for (size_t i = all->count; i--;)
		if (all->items[i].id == id)
			remove_at(all, i);
}

void attachments_watch(struct attachments *all, struct pollset *set)
{
	for (struct attachment *each = all->items; each < all->items + all->count; each++) {
		FOR_EACH (reader, each->readers)
			backlog_reader_watch(reader, set);
		if (each->input_blocked)
			pollset_add(set, each->task->input, POLLOUT, &each->input_ready);
		else
			pollset_add(set, each->input, POLLIN, &each->input_ready);
	}
}

/* The command's input does not end just because one client's does, since another may come. */
static bool pass_input(struct attachment *attachment)
{
	struct task_io *task = attachment->task;

	if (attachment->input_blocked && task->input < 0)
		fd_close(&attachment->input);
	if (!attachment->input_ready || attachment->input < 0)
		return false;
	ssize_t size =
		splice(attachment->input, NULL, task->input, NULL, WIRE_WINDOW, SPLICE_F_NONBLOCK);
	bool stalled = size < 0 && errno == EAGAIN, ends = size == 0 && attachment->spec.ends_input;
	attachment->input_blocked = stalled && !attachment->input_blocked;
	if (size <= 0 && !stalled)
		fd_close(&attachment->input);
	if (ends)
		task_io_end_input(task);
	return size > 0 || ends;
}

void attachments_pump(struct attachments *all)
{
	for (struct attachment *each = all->items; each < all->items + all->count; each++) {
		FOR_EACH (reader, each->readers)
			backlog_reader_pump(reader);
		all->splices += pass_input(each);
	}
}

static bool is_done(const struct attachment *attachment)
{
	if (!attachment->spec.reads_output && attachment->input < 0)
		return true;
	return task_io_is_finished(attachment->task) &&
	       backlog_reader_has_all(&attachment->readers[0]) &&
	       backlog_reader_has_all(&attachment->readers[1]);
}

void attachments_sweep(struct attachments *all)
{
	for (size_t i = all->count; i--;) {
		const struct attachment *attachment = &all->items[i];

		if (!is_done(attachment))
			continue;
		report_end(attachment->id,
			   attachment->readers[0].missed + attachment->readers[1].missed);
		remove_at(all, i);
	}
}
