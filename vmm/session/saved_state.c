/*
 * The format is a head, an entry for each name, and one for each task, all as fields.h writes them.
 * A task is followed by its START's payload, its streams, its waiting input and its backlogs. Each
 * of those is a buffer, and then that buffer's bytes.
 */
#include "saved_state.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "fields.h"
#include "notify.h"
#include "text.h"

#define MAX_OFFSET (UINT64_MAX / 4)
#define PIPE_BYTES (64 * KIB)

static const struct field head_fields[] = {
	FIELD(session_saved_head, next_task),
	FIELD_AS(session_saved_head, counters.oom_kills, "oom_kills"),
	FIELD_AS(session_saved_head, counters.refused_forks, "refused_forks"),
	FIELD(session_saved_head, names),
	FIELD(session_saved_head, forgotten_names),
	FIELD(session_saved_head, tasks),
	FIELD(session_saved_head, boot_id.value[0]),
	FIELD(session_saved_head, boot_id.value[1]),
	FIELD(session_saved_head, boot_id.address),
	FIELD(session_saved_head, boot_id.size),
	{ 0 },
};

struct stored_name {
	const char *text, *peer;
	uint64_t address;
};

static const struct field name_fields[] = {
	FIELD(stored_name, text), FIELD(stored_name, peer), FIELD(stored_name, address), { 0 }
};

struct stored_task {
	const char *title, *reason;
	struct session_saved_task saved;
};

#define SAVED(member) FIELD_AS(stored_task, saved.member, #member)

static const struct field task_fields[] = {
	FIELD(stored_task, title),
	FIELD(stored_task, reason),
	SAVED(id),
	SAVED(terminal),
	SAVED(takes_input),
	SAVED(output_limit),
	SAVED(started_at_ms),
	SAVED(ended_at_ms),
	SAVED(deadline_at_ms),
	FIELD_AS(stored_task, saved.counters.oom_kills, "oom_kills"),
	FIELD_AS(stored_task, saved.counters.refused_forks, "refused_forks"),
	SAVED(running),
	FIELD_AS(stored_task, saved.killed, "doomed"),
	SAVED(exited),
	SAVED(finished),
	SAVED(has_outcome),
	SAVED(kind),
	SAVED(status),
	{ 0 },
};

struct buffer {
	uint64_t offset, bytes;
	uint64_t has_ended, is_over, is_refused, is_cut; /* Only a stream has these. */
};

static const struct field buffer_fields[] = {
	FIELD(buffer, offset),
	FIELD(buffer, bytes),
	FIELD(buffer, has_ended),
	FIELD(buffer, is_over),
	FIELD(buffer, is_refused),
	FIELD(buffer, is_cut),
	{ 0 },
};

/* Fills a background command's empty pipe. If its input has ended, that takes a new pipe. */
static bool refill_input(struct task_io *task, const void *bytes, size_t size)
{
	struct stream *stream = &task->streams.items[WIRE_STDIN];
	int ends[2];

	if (task->input >= 0)
		return write(task->input, bytes, size) == (ssize_t)size;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	AUTO_CLOSE int input = ends[1];
	fd_close(&stream->fd);
	stream->fd = ends[0];
	return write(input, bytes, size) == (ssize_t)size;
}

/* Writing. */

struct writer {
	int given;
	uint64_t given_offset;
	FILE *file;
	bool has_failed;
};

static bool read_given(struct writer *writer, void *data, size_t size)
{
	writer->has_failed |=
		fd_read_at(writer->given, data, size, writer->given_offset) != (ssize_t)size;
	writer->given_offset += size;
	return !writer->has_failed;
}

static void put(struct writer *writer, const struct field *table, const void *values)
{
	AUTO_FREE char *text = NULL;
	struct error ignored;
	size_t size;

	writer->has_failed |= fields_write(table, values, &text, &size, &ignored) < 0 ||
			      fwrite(text, 1, size, writer->file) != size;
}

static void put_buffer(struct writer *writer, struct buffer buffer, const struct ring *ring)
{
	struct iovec span[2];

	buffer.bytes = ring->used;
	put(writer, buffer_fields, &buffer);
	for (unsigned i = 0, count = ring->used ? ring_span(ring, 0, ring->used, span) : 0;
	     i < count; i++)
		fwrite(span[i].iov_base, 1, span[i].iov_len, writer->file);
}

static void put_bytes(struct writer *writer, void *data, size_t size)
{
	put_buffer(writer, (struct buffer){ 0 }, &(struct ring){ data, size, 0, size });
}

/* Saves what waits in our own pipe for room in the window, and puts it back. */
static void put_waiting_input(struct writer *writer, struct task_io *task)
{
	static uint8_t bytes[PIPE_BYTES];
	int pipe = task->streams.items[WIRE_STDIN].fd;
	ssize_t size = task->spec.background ? read(pipe, bytes, sizeof(bytes)) : 0;

	writer->has_failed |= size > 0 && !refill_input(task, bytes, (size_t)size);
	put_bytes(writer, bytes, (size_t)MAX(size, 0));
}

static void put_task(struct writer *writer, struct stored_task *stored, struct task_io *task)
{
	stored->title = stored->saved.title;
	stored->reason = stored->saved.reason;
	stored->saved.takes_input = task->spec.background
					    ? task->spec.takes_input
					    : !stream_is_over(&task->streams.items[WIRE_STDIN]);
	put(writer, task_fields, stored);
	put_bytes(writer, task->start, task->spec.start_bytes);
	FOR_EACH (stream, task->streams.items)
		put_buffer(writer,
			   (struct buffer){ stream->delivered,
					    .has_ended = stream->limit == stream_reach(stream),
					    stream_is_over(stream), stream->refused, stream->cut },
			   task_io_is_finished(task) ? &(struct ring){ 0 } : &stream->window);
	put_waiting_input(writer, task);
	FOR_EACH (backlog, task->backlogs)
		put_buffer(writer, (struct buffer){ .offset = backlog->start }, &backlog->ring);
}

int saved_state_write(struct task_table *tasks, int given, int result, struct error *err)
{
	static struct task_io never_opened = { .spec.background = true,
					       .streams.items[WIRE_STDIN].fd = -1 };
	AUTO_FCLOSE FILE *file = fd_open_stream(result);
	struct writer writer = { given, .file = file, .has_failed = !file };
	struct session_saved_head head = { 0 };
	struct session_saved_name name;
	struct stored_task stored;

	if (read_given(&writer, &head, sizeof(head)))
		put(&writer, head_fields, &head);
	while (head.names-- && read_given(&writer, &name, sizeof(name)))
		put(&writer, name_fields,
		    &(struct stored_name){ name.text, name.peer, name.address });
	while (head.tasks-- && read_given(&writer, &stored.saved, sizeof(stored.saved)))
		put_task(&writer, &stored,
			 task_table_find(tasks, stored.saved.id) ?: &never_opened);
	return writer.has_failed || fflush(file) != 0 || ferror(file) ? fail(err, "out of memory")
								      : 0;
}

/* Reading. Each function takes from the front of REST. */

static const char *skip(struct iovec *rest, size_t size)
{
	const char *start = rest->iov_base;

	*rest = (struct iovec){ (char *)rest->iov_base + size, rest->iov_len - size };
	return start;
}

static int take(struct iovec *rest, const struct field *table, void *values, struct error *err)
{
	ssize_t size = fields_read(table, values, rest->iov_base, rest->iov_len, err);

	return size < 0 ? -1 : (skip(rest, (size_t)size), 0);
}

/* Returns the buffer's bytes, or NULL. */
static const char *take_buffer(struct iovec *rest, struct buffer *buffer, size_t capacity,
			       struct error *err)
{
	*buffer = (struct buffer){ 0 };
	if (take(rest, buffer_fields, buffer, err) < 0)
		return NULL;
	if (buffer->bytes <= MIN(capacity, rest->iov_len) && buffer->offset <= MAX_OFFSET)
		return skip(rest, buffer->bytes);
	error_set(err, 0, "a stream is malformed");
	return NULL;
}

static int take_name(struct iovec *rest, struct error *err)
{
	struct stored_name stored = { 0 };

	if (take(rest, name_fields, &stored, err) < 0)
		return -1;
	struct session_saved_name name = { .address = stored.address };
	if (!stored.text || !stored.peer ||
	    !text_append(name.text, sizeof(name.text), "%s", stored.text) ||
	    !text_append(name.peer, sizeof(name.peer), "%s", stored.peer))
		return fail(err, "a name is malformed");
	notify(SESSION_SAVED_NAME, 0, &name, sizeof(name));
	return 0;
}

static int take_streams(struct iovec *rest, struct task_io *task, struct error *err)
{
	struct buffer buffer;
	const char *bytes;

	FOR_EACH (stream, task->streams.items) {
		if (!(bytes = take_buffer(rest, &buffer, WIRE_WINDOW, err)))
			return -1;
		ring_push(&stream->window, bytes, buffer.bytes);
		stream->delivered = buffer.offset;
		stream->refused = buffer.is_refused;
		stream->cut = buffer.is_cut;
		if (buffer.has_ended)
			stream->limit = stream_reach(stream);
		if (buffer.is_over)
			stream_abandon(stream);
	}
	if (!(bytes = take_buffer(rest, &buffer, PIPE_BYTES, err)))
		return -1;
	if (buffer.bytes && !refill_input(task, bytes, buffer.bytes))
		return fail(err, "a command's input does not fit its pipe");
	FOR_EACH (backlog, task->backlogs) {
		if (!(bytes = take_buffer(rest, &buffer, SESSION_BACKLOG_BYTES, err)))
			return -1;
		ring_push(&backlog->ring, bytes, buffer.bytes);
		backlog->start = buffer.offset;
	}
	return 0;
}

static int take_task(struct iovec *rest, struct task_table *tasks, struct error *err)
{
	struct stored_task stored = { 0 };
	struct session_saved_task *saved = &stored.saved;
	struct buffer buffer;

	if (take(rest, task_fields, &stored, err) < 0)
		return -1;
	if (!stored.title || !stored.reason || saved->id >= tasks->next_id ||
	    task_table_find(tasks, saved->id) || tasks->count == ARRAY_LEN(tasks->items))
		return fail(err, "a command is malformed");
	const char *start = take_buffer(rest, &buffer, WIRE_MAX_PAYLOAD, err);
	const struct session_task spec = { buffer.bytes,	WIRE_WINDOW,
					   saved->output_limit, (uint32_t)saved->terminal,
					   .background = true,	.takes_input = saved->takes_input };
	struct task_io *task =
		start ? task_table_add(tasks, (uint32_t)saved->id, &spec, NULL, err) : NULL;
	if (!task || take_streams(rest, task, err) < 0)
		return -1;
	memcpy(task->start, start, spec.start_bytes);
	task->control.flags = CONTROL_TASK_START;
	task->status.flags = saved->exited ? STATUS_TASK_EXITED : 0;
	if (saved->finished)
		task_io_finish(task);
	text_append(saved->title, sizeof(saved->title), "%s", stored.title);
	text_append(saved->reason, sizeof(saved->reason), "%s", stored.reason);
	notify(SESSION_SAVED_TASK, 0, saved, sizeof(*saved));
	return 0;
}

int saved_state_read(struct task_table *tasks, int file, size_t size, struct error *err)
{
	AUTO_FREE char *bytes = malloc(size ?: 1);
	struct iovec rest = { bytes, size };
	struct session_saved_head head = { 0 };

	if (!bytes || fd_read_at(file, bytes, size, 0) != (ssize_t)size)
		return fail(err, "out of memory");
	if (take(&rest, head_fields, &head, err) < 0)
		return -1;
	tasks->next_id = MAX(tasks->next_id, (uint32_t)head.next_task);
	notify(SESSION_SAVED_HEAD, 0, &head, sizeof(head));
	while (head.names--)
		if (take_name(&rest, err) < 0)
			return -1;
	while (head.tasks--)
		if (take_task(&rest, tasks, err) < 0)
			return -1;
	return rest.iov_len ? fail(err, "it is too long") : 0;
}
