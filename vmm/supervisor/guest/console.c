#include "console.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "scatter.h"
#include "text.h"

#define LAST_LINES 40
#define LINE_BYTES 256 /* a longer one is cut */

int console_open(struct console *console, int input, int output, struct events *events,
		 struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (input >= 0 && fd_set_nonblocking(input) < 0) ||
	    (output >= 0 && fd_set_nonblocking(output) < 0))
		return fail_errno(err, "cannot make the console");
	console->input.from = input;
	console->socket = console->input.to = console->output.from = ends[0];
	console->events = events;
	console->output.to = output;
	console->tail =
		(struct ring){ .data = console->tail_storage, .capacity = CONSOLE_TAIL_BYTES };
	return ends[1];
}

static void log_line(struct console *console)
{
	console->line[console->line_size] = '\0';
	if (console->line_size)
		events_record(console->events, EVENT_CONSOLE,
			      json_pack("{so}", "text", json_text(console->line)), NULL);
	console->line_size = 0;
}

static void log_lines(struct console *console, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		bool is_end = !bytes[i] || bytes[i] == '\r' || bytes[i] == '\n';

		if (!is_end)
			console->line[console->line_size++] = (char)bytes[i];
		if (is_end || console->line_size == sizeof(console->line) - 1)
			log_line(console);
	}
}

void console_close(struct console *console)
{
	log_line(console);
	fd_close(&console->socket);
}

static void watch(struct console_flow *flow, struct pollset *set)
{
	bool writing = flow->start < flow->end;

	pollset_add(set, writing ? flow->to : flow->from, writing ? POLLOUT : POLLIN, &flow->ready);
}

void console_watch(struct console *console, struct pollset *set)
{
	watch(&console->input, set);
	watch(&console->output, set);
}

/* Returns how many bytes it read. */
static size_t pump(struct console_flow *flow)
{
	size_t fresh = 0;

	if (flow->ready && flow->start == flow->end) {
		ssize_t size = read(flow->from, flow->buffer, sizeof(flow->buffer));

		if (size == 0 || (size < 0 && errno != EAGAIN))
			flow->from = -1;
		flow->start = 0;
		flow->end = fresh = (size_t)MAX(size, 0);
	}
	if (flow->start < flow->end && flow->to >= 0) {
		ssize_t size = write(flow->to, flow->buffer + flow->start, flow->end - flow->start);

		if (size < 0 && errno != EAGAIN)
			flow->to = -1;
		flow->start += (size_t)MAX(size, 0);
	}
	if (flow->to < 0)
		flow->start = flow->end;
	return fresh;
}

void console_pump(struct console *console)
{
	size_t size = pump(&console->output);

	if (size > ring_room(&console->tail))
		ring_drop(&console->tail, size - ring_room(&console->tail));
	ring_push(&console->tail, console->output.buffer, size);
	if (console->events)
		log_lines(console, console->output.buffer, size);
	pump(&console->input);
}

bool console_is_drained(const struct console *console)
{
	return console->output.from < 0;
}

struct lines {
	size_t count;
	const char *last[LAST_LINES]; /* a circle */
	char text[CONSOLE_TAIL_BYTES + 1];
};

static void split(const struct console *console, struct lines *lines)
{
	struct iovec span[2];
	struct scatter tail = { span, ring_span(&console->tail, 0, console->tail.used, span),
				console->tail.used };
	char *rest;

	scatter_read(&tail, 0, lines->text, tail.size);
	for (size_t i = 0; i < tail.size; i++)
		if (!lines->text[i])
			lines->text[i] = '\n';
	lines->text[tail.size] = '\0';
	lines->count = 0;
	for (char *line = strtok_r(lines->text, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest))
		lines->last[lines->count++ % LAST_LINES] = line;
}

bool console_find(const struct console *console, const char *mark, char *text, size_t capacity)
{
	struct lines lines;
	const char *found = NULL;

	split(console, &lines);
	for (size_t at = 0; at < console->tail.used; at += strlen(lines.text + at) + 1) {
		const char *here = strstr(lines.text + at, mark);

		found = here ? here + strlen(mark) : found;
	}
	if (found)
		snprintf(text, capacity, "%s", found);
	return found;
}

void console_last_lines(const struct console *console, char *text, size_t capacity)
{
	struct lines lines;

	split(console, &lines);
	text[0] = '\0';
	for (size_t i = lines.count - MIN(lines.count, LAST_LINES); i < lines.count; i++) {
		const char *line = lines.last[i % LAST_LINES];
		char safe[LINE_BYTES] = "";

		text_append_escaped(safe, sizeof(safe), line, strlen(line));
		text_append(text, capacity, "%s\n", safe);
	}
}
