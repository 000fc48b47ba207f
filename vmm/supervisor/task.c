#include "task.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pages.h"

#define TASK_ID 0

static bool add_field(struct iovec *fields, enum wire_field kind, const char *text)
{
	char *next = (char *)fields->iov_base + fields->iov_len;
	size_t size = text ? 1 + strlen(text) + 1 : 0;

	if (size > WIRE_MAX_PAYLOAD - fields->iov_len)
		return false;
	if (text)
		snprintf(next, size, "%c%s", kind, text);
	fields->iov_len += size;
	return true;
}

static bool add_fields(struct iovec *fields, enum wire_field kind, const char *const *list)
{
	for (; list && *list; list++)
		if (!add_field(fields, kind, *list))
			return false;
	return true;
}

static int encode(struct task *task, const struct vmm_command *command, struct error *err)
{
	struct iovec *fields = &task->fields;

	for (const char *const *item = command->environment; item && *item; item++)
		if (**item == '=' || !strchr(*item, '='))
			return fail(err, "the variable '%s' is not NAME=VALUE", *item);
	fields->iov_base = pages_reserve(WIRE_MAX_PAYLOAD, err);
	if (!fields->iov_base)
		return -1;
	if (!add_fields(fields, WIRE_ARGUMENT, command->arguments) ||
	    !add_fields(fields, WIRE_VARIABLE, command->environment) ||
	    !add_field(fields, WIRE_DIRECTORY, command->directory) ||
	    !add_field(fields, WIRE_USER, command->user))
		return fail(err,
			    "the command line is too long: with its environment, the limit is %lu "
			    "bytes",
			    WIRE_MAX_PAYLOAD);
	if (command->rows && command->columns)
		task->terminal = wire_terminal((uint16_t)MIN(command->rows, UINT16_MAX),
					       (uint16_t)MIN(command->columns, UINT16_MAX));
	return 0;
}

int task_open(struct task *task, const struct vmm_command *command, const int stdio[3],
	      struct error *err)
{
	int signals[2];

	*task = (struct task){ 0 };
	if (encode(task, command, err) < 0 || link_open(&task->link, err) < 0)
		return -1;
	if (pipe2(signals, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, "cannot make a pipe");
	task->signals = signals[1];
	for (unsigned number = 0; number < WIRE_STREAM_COUNT; number++)
		if (stream_open(&task->streams[number], TASK_ID, number,
				!wire_flows_to_host(number),
				number == WIRE_SIGNALS ? signals[0] : stdio[number], err) < 0)
			return -1;
	return 0;
}

int task_answer(struct task *task, uint32_t guest_port)
{
	int ends[2];

	if (guest_port >= WIRE_PRIVILEGED_PORTS || task->link.socket >= 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	link_attach(&task->link, ends[0]);
	task->told = (struct task_told){ 0 };
	FOR_EACH (stream, task->streams)
		stream_resume(stream);
	return ends[1];
}

void task_watch(struct task *task, struct pollset *set)
{
	link_watch(&task->link, set);
	FOR_EACH (stream, task->streams)
		stream_watch(stream, set);
}

static int accept_frame(struct task *task, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (!task->told.greeted) {
		if (header->type != WIRE_HELLO || header->value != WIRE_VERSION)
			return fail(err, "no greeting of version %d", WIRE_VERSION);
		task->told.greeted = task->reached = true;
		return 0;
	}
	if (header->task == TASK_ID && wire_is_for_stream(header) &&
	    header->stream < WIRE_STREAM_COUNT)
		return stream_accept(&task->streams[header->stream], frame, err);
	if (header->task != TASK_ID || header->type != WIRE_EXIT || header->value > UINT8_MAX)
		return fail(err, "a frame of type %u for task %u", header->type, header->task);
	task->exited = true;
	task->status = (int)header->value;
	snprintf(task->reason, sizeof(task->reason), "%.*s", (int)header->size, frame->payload);
	return 0;
}

/* Returns whether the agent knows of the task, so that its streams may speak. */
static bool tell_state(struct task *task)
{
	struct wire_header header = { .type = WIRE_START,
				      .task = TASK_ID,
				      .value = task->terminal };
	struct task_told *told = &task->told;

	if (!told->start)
		told->start = told->greeted && link_send(&task->link, header, &task->fields, 1);
	header.type = WIRE_RESIZE;
	if (told->start && told->terminal != task->terminal &&
	    link_send(&task->link, header, NULL, 0))
		told->terminal = task->terminal;
	return told->start;
}

int task_pump(struct task *task, struct error *err)
{
	struct link down = { .socket = -1 };
	struct wire_frame frame;
	int result;

	link_pump(&task->link);
	while ((result = link_receive(&task->link, &frame, err)) > 0 &&
	       accept_frame(task, &frame, err) == 0)
		continue;
	if (result != 0)
		return fail_within(
			err, "the sandbox was ended because its agent broke the protocol, with ");
	struct link *link = tell_state(task) ? &task->link : &down;
	FOR_EACH (stream, task->streams)
		stream_pump(stream, link);
	return 0;
}

void task_shut_guest_down(struct task *task)
{
	if (task->told.greeted && !task->told.shutdown)
		task->told.shutdown = link_send(
			&task->link, (struct wire_header){ .type = WIRE_SHUTDOWN }, NULL, 0);
}

bool task_signal(struct task *task, uint8_t number)
{
	return task->reached && !task->exited && write(task->signals, &number, 1) == 1;
}

bool task_is_finished(const struct task *task)
{
	return task->exited && stream_is_over(&task->streams[WIRE_STDOUT]) &&
	       stream_is_over(&task->streams[WIRE_STDERR]);
}

static bool has_output(const struct stream *stream)
{
	return !stream_is_over(stream) && stream->window.used;
}

bool task_is_drained(const struct task *task)
{
	return task->link.socket < 0 && !has_output(&task->streams[WIRE_STDOUT]) &&
	       !has_output(&task->streams[WIRE_STDERR]);
}
