/*
 * A head, an entry for each name, and one for each task, all as fields.h writes them. A task is
 * followed by its START's payload, by its streams, its waiting input and its backlogs; each of
 * those is a buffer, and then that buffer's bytes.
 */
#include "ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fd.h"

#define MAX_OFFSET (UINT64_MAX / 4)

struct head {
	uint64_t next_task, oom_kills, refused_forks;
	uint64_t names, forgotten_names, tasks;
	struct wire_boot_id boot_id;
};

static const struct field head_fields[] = {
	FIELD(head, next_task),
	FIELD(head, oom_kills),
	FIELD(head, refused_forks),
	FIELD(head, names),
	FIELD(head, forgotten_names),
	FIELD(head, tasks),
	FIELD(head, boot_id.value[0]),
	FIELD(head, boot_id.value[1]),
	FIELD(head, boot_id.address),
	FIELD(head, boot_id.size),
	{ 0 },
};

struct saved_name {
	const char *text, *peer;
	uint64_t address; /* only of a name that has stayed past its turn, because it was in use */
};

static const struct field name_fields[] = {
	FIELD(saved_name, text), FIELD(saved_name, peer), FIELD(saved_name, address), { 0 }
};

struct saved_task {
	const char *title, *reason;
	uint64_t id, terminal, takes_input, output_limit;
	uint64_t started_at_ms, ended_at_ms, deadline_at_ms, oom_kills, refused_forks;
	uint64_t running, doomed, exited, finished, has_outcome, kind, status;
};

static const struct field task_fields[] = {
	FIELD(saved_task, title),
	FIELD(saved_task, reason),
	FIELD(saved_task, id),
	FIELD(saved_task, terminal),
	FIELD(saved_task, takes_input),
	FIELD(saved_task, output_limit),
	FIELD(saved_task, started_at_ms),
	FIELD(saved_task, ended_at_ms),
	FIELD(saved_task, deadline_at_ms),
	FIELD(saved_task, oom_kills),
	FIELD(saved_task, refused_forks),
	FIELD(saved_task, running),
	FIELD(saved_task, doomed),
	FIELD(saved_task, exited),
	FIELD(saved_task, finished),
	FIELD(saved_task, has_outcome),
	FIELD(saved_task, kind),
	FIELD(saved_task, status),
	{ 0 },
};

struct buffer {
	uint64_t offset, bytes;
	uint64_t has_ended, is_over, is_refused, is_cut; /* of a stream */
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

/* Saving. */

static void put(FILE *file, const struct field *table, const void *values, bool *has_failed)
{
	AUTO_FREE char *text = NULL;
	struct error ignored;
	size_t size;

	*has_failed |= fields_write(table, values, &text, &size, &ignored) < 0 ||
		       fwrite(text, 1, size, file) != size;
}

static void put_buffer(FILE *file, struct buffer buffer, const struct ring *ring, bool *has_failed)
{
	struct iovec span[2];

	buffer.bytes = ring->used;
	put(file, buffer_fields, &buffer, has_failed);
	for (unsigned i = 0, count = ring->used ? ring_span(ring, 0, ring->used, span) : 0;
	     i < count; i++)
		fwrite(span[i].iov_base, 1, span[i].iov_len, file);
}

static struct ring ring_of(void *data, size_t size)
{
	return (struct ring){ data, size, 0, size };
}

/* What waits in our own pipe for room in the window. It is put back. */
static void put_waiting_input(FILE *file, const struct task *task, bool *has_failed)
{
	uint8_t bytes[64 * KIB];
	ssize_t size = task->input < 0
			       ? 0
			       : read(task->bundle.streams[WIRE_STDIN].fd, bytes, sizeof(bytes));
	struct ring ring = ring_of(bytes, (size_t)MAX(size, 0));

	*has_failed |= size > 0 && write(task->input, bytes, ring.used) != size;
	put_buffer(file, (struct buffer){ 0 }, &ring, has_failed);
}

static void put_task(FILE *file, const struct task *task, bool *has_failed)
{
	uint64_t left_ms = clock_left_ns(task->deadline_ns) / NS_PER_MS;
	const struct ring start = ring_of(task->fields.iov_base, task->fields.iov_len);
	const struct saved_task saved = {
		.title = task->title,
		.reason = task->outcome.why.text,
		.id = task->id,
		.terminal = task->terminal,
		.takes_input = task->background
				       ? task->takes_input
				       : !stream_is_over(&task->bundle.streams[WIRE_STDIN]),
		.output_limit = task->output_limit,
		.started_at_ms = task->started_at_ms,
		.ended_at_ms = task->ended_at_ms,
		.deadline_at_ms = task->deadline_ns == CLOCK_NEVER ? 0 : clock_wall_ms() + left_ms,
		.oom_kills = task->strain.oom_kills,
		.refused_forks = task->strain.refused_forks,
		.running = task->running,
		.doomed = task->doomed,
		.exited = task->exited,
		.finished = task->finished,
		.has_outcome = task->outcome.known,
		.kind = task->outcome.kind,
		.status = task->outcome.value,
	};

	put(file, task_fields, &saved, has_failed);
	put_buffer(file, (struct buffer){ 0 }, &start, has_failed);
	FOR_EACH (stream, task->bundle.streams)
		put_buffer(file,
			   (struct buffer){ stream->delivered,
					    .has_ended = stream->limit == stream_reach(stream),
					    stream_is_over(stream), stream->refused, stream->cut },
			   task->finished ? &(struct ring){ 0 } : &stream->window, has_failed);
	put_waiting_input(file, task, has_failed);
	FOR_EACH (backlog, task->backlogs)
		put_buffer(file, (struct buffer){ .offset = backlog->start }, &backlog->ring,
			   has_failed);
}

static bool is_kept(const struct task *task)
{
	return task->finished ? task->background && !task->forgotten
			      : task_is_in_guest(task) && !task->is_copy;
}

int ledger_save(struct tasks *tasks, const struct names *names, struct error *err)
{
	struct head head = { tasks->next_id, tasks->saved_strain.oom_kills,
			     tasks->saved_strain.refused_forks,
			     .names = MIN(names->count, NAMES_MAX),
			     .boot_id = tasks->saved_boot_id };
	AUTO_CLOSE int fd = memfd_create("ledger", MFD_CLOEXEC);
	AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
	bool has_failed = false;

	if (!file)
		return fail_errno(err, "cannot make a file in memory");
	head.forgotten_names = names->count - head.names;
	FOR_EACH_IN (task, tasks)
		head.tasks += is_kept(task);
	put(file, head_fields, &head, &has_failed);
	for (uint64_t i = head.forgotten_names; i < names->count; i++) {
		const struct name *name = &names->items[i % NAMES_MAX];
		uint32_t address = name->address == names_address_for(i) ? 0 : name->address;

		put(file, name_fields, &(struct saved_name){ name->text, name->peer, address },
		    &has_failed);
	}
	FOR_EACH_IN (task, tasks)
		if (is_kept(task))
			put_task(file, task, &has_failed);
	return has_failed || fflush(file) != 0 || ferror(file) ? fail(err, "out of memory")
							       : fd_take(&fd);
}

/* Loading. It may be from a stranger. Each call takes from the front of REST. */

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

/* Returns its bytes, or NULL. */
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

static int take_name(struct iovec *rest, struct names *names, struct error *err)
{
	struct saved_name saved = { 0 };
	char text[NAME_BYTES] = "";

	if (take(rest, name_fields, &saved, err) < 0)
		return -1;
	if (!saved.text || !saved.peer || !text_append(text, sizeof(text), "%s", saved.text) ||
	    (saved.address && !names_is_private_address((uint32_t)saved.address)) ||
	    (saved.peer[0] ? home_check_name("sandbox", saved.peer, err) < 0
			   : !name_normalize(text)))
		return fail(err, "a name is malformed");
	if (!names)
		return 0;
	struct name *name = names_enter(names, text);
	snprintf(name->peer, sizeof(name->peer), "%s", saved.peer);
	name->address = (uint32_t)saved.address ?: name->address;
	return 0;
}

static int take_streams(struct iovec *rest, struct task *task, struct error *err)
{
	struct buffer buffer;
	const char *bytes = take_buffer(rest, &buffer, WIRE_MAX_PAYLOAD, err);

	if (!bytes || !(task->fields.iov_base = malloc(buffer.bytes + 1)))
		return bytes ? fail(err, "out of memory") : -1;
	memcpy(task->fields.iov_base, bytes, task->fields.iov_len = buffer.bytes);
	FOR_EACH (stream, task->bundle.streams) {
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
	if (!(bytes = take_buffer(rest, &buffer, 64 * KIB, err)))
		return -1;
	if (buffer.bytes && write(task->input, bytes, buffer.bytes) != (ssize_t)buffer.bytes)
		return fail(err, "a command's input does not fit its pipe");
	FOR_EACH (backlog, task->backlogs) {
		if (!(bytes = take_buffer(rest, &buffer, BACKLOG_BYTES, err)))
			return -1;
		ring_push(&backlog->ring, bytes, buffer.bytes);
		backlog->start = buffer.offset;
	}
	return 0;
}

static void revive(struct task *task, const struct saved_task *saved)
{
	uint64_t now_ms = clock_wall_ms();

	*task = (struct task){
		.id = (uint32_t)saved->id,
		.terminal = (uint32_t)saved->terminal,
		.takes_input = saved->takes_input,
		.output_limit = saved->output_limit,
		.deadline_ns = saved->deadline_at_ms
				       ? clock_after_ms(saved->deadline_at_ms -
							MIN(saved->deadline_at_ms, now_ms))
				       : CLOCK_NEVER,
		.kill_deadline_ns = saved->doomed && !saved->exited
					    ? clock_after_ms(TASK_KILL_TIMEOUT_MS)
					    : CLOCK_NEVER,
		.started_at_ms = saved->started_at_ms,
		.ended_at_ms = saved->ended_at_ms,
		.strain = { saved->oom_kills, saved->refused_forks },
		.sent = true,
		.running = saved->running,
		.doomed = saved->doomed,
		.exited = saved->exited,
		.finished = saved->finished,
	};
	text_append_escaped(task->title, sizeof(task->title), saved->title, strlen(saved->title));
	if (saved->has_outcome)
		task->outcome = outcome_of((enum reply_kind)saved->kind, (uint8_t)saved->status,
					   saved->reason);
}

static int take_task(struct iovec *rest, struct tasks *tasks, struct error *err)
{
	struct saved_task saved = { 0 };

	if (take(rest, task_fields, &saved, err) < 0)
		return -1;
	if (!saved.title || !saved.reason || saved.kind > REPLY_ERROR ||
	    saved.id >= tasks->next_id || tasks_find(tasks, saved.id) ||
	    tasks->count == ARRAY_LEN(tasks->items) ||
	    (!saved.finished && tasks_count_unfinished(tasks) == WIRE_MAX_TASKS))
		return fail(err, "a command is malformed");
	struct task *task = malloc(sizeof(*task));
	if (!task)
		return fail(err, "out of memory");
	revive(task, &saved);
	task->events = tasks->events;
	tasks->items[tasks->count++] = task;
	if (task_reopen_in_background(task, err) < 0 || take_streams(rest, task, err) < 0)
		return -1;
	if (task->finished)
		task_close_streams(task);
	return 0;
}

static int take_all(struct iovec rest, struct tasks *tasks, struct names *names, struct error *err)
{
	struct head head = { 0 };

	if (take(&rest, head_fields, &head, err) < 0)
		return -1;
	if (head.next_task > INT32_MAX || head.names > NAMES_MAX ||
	    head.forgotten_names > MAX_OFFSET)
		return fail(err, "its head is malformed");
	tasks->next_id = MAX(tasks->next_id, (uint32_t)head.next_task);
	tasks->saved_strain = (struct wire_strain){ head.oom_kills, head.refused_forks };
	tasks->saved_boot_id = head.boot_id;
	if (names)
		names->count = head.forgotten_names;
	while (head.names--)
		if (take_name(&rest, names, err) < 0)
			return -1;
	while (head.tasks--)
		if (take_task(&rest, tasks, err) < 0)
			return -1;
	return rest.iov_len ? fail(err, "it is too long") : 0;
}

int ledger_load(struct iovec ledger, struct tasks *tasks, struct names *names, struct error *err)
{
	if (take_all(ledger, tasks, names->count ? NULL : names, err) == 0)
		return 0;
	tasks_drop_all(tasks);
	err->code = VMM_ERROR_INVALID;
	return fail_within(err, "cannot restore the guest's commands and names: ");
}
