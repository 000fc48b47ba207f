#include "attachment.h"

#include <fcntl.h>

#include "fd.h"

void attachment_open(struct attachment *attachment, struct task *task, int stdio[3])
{
	for (int i = 0; i < 2; i++)
		attachment->readers[i] =
			(struct backlog_reader){ &task->backlogs[i],
						 .fd = fd_take(&stdio[WIRE_STDOUT + i]) };
	if (task->takes_input)
		attachment->input = fd_take(&stdio[WIRE_STDIN]);
}

void attachment_open_feed(struct attachment *attachment, int stdio[3], bool ends_input)
{
	attachment->input = fd_take(&stdio[WIRE_STDIN]);
	attachment->ends_input = ends_input;
}

void attachment_watch(struct attachment *attachment, const struct task *task, struct pollset *set)
{
	FOR_EACH (reader, attachment->readers)
		backlog_reader_watch(reader, set);
	if (attachment->input_blocked)
		pollset_add(set, task->input, POLLOUT, &attachment->input_ready);
	else
		pollset_add(set, attachment->input, POLLIN, &attachment->input_ready);
}

/* The command's input does not end just because one client's does, since another may come. */
void attachment_pump(struct attachment *attachment, struct task *task)
{
	FOR_EACH (reader, attachment->readers)
		if (reader->backlog)
			backlog_reader_pump(reader);
	if (attachment->input_blocked && task->input < 0)
		fd_close(&attachment->input);
	if (!attachment->input_ready || attachment->input < 0)
		return;
	ssize_t size =
		splice(attachment->input, NULL, task->input, NULL, WIRE_WINDOW, SPLICE_F_NONBLOCK);
	bool stalled = size < 0 && errno == EAGAIN;
	attachment->input_blocked = stalled && !attachment->input_blocked;
	if (size <= 0 && !stalled)
		fd_close(&attachment->input);
	if (size == 0 && attachment->ends_input)
		task_end_input(task);
}

bool attachment_has_all_output(const struct attachment *attachment)
{
	return backlog_reader_has_all(&attachment->readers[0]) &&
	       backlog_reader_has_all(&attachment->readers[1]);
}

uint64_t attachment_missed_bytes(const struct attachment *attachment)
{
	return attachment->readers[0].missed + attachment->readers[1].missed;
}

void attachment_close(struct attachment *attachment)
{
	FOR_EACH (reader, attachment->readers)
		fd_close(&reader->fd);
	fd_close(&attachment->input);
}
