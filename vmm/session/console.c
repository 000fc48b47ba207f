#include "console.h"

#include <unistd.h>

#include "fd.h"
#include "notify.h"
#include "scatter.h"
#include "text.h"

#define LAST_LINES 40
#define LINE_BYTES 256 /* a longer one is cut */

void console_init(struct console *console)
{
	FOR_EACH (fd, console->fds)
		*fd = -1;
	console->input = console->output = (struct console_flow){ .from = -1, .to = -1 };
	console->tail =
		(struct ring){ .data = console->tail_storage, .capacity = CONSOLE_TAIL_BYTES };
}

void console_open(struct console *console, uint32_t guest, bool reports_lines, int fds[3])
{
	console->guest = guest;
	console->reports_lines = reports_lines;
	console->input = (struct console_flow){ .from = fds[1], .to = fds[0] };
	console->output = (struct console_flow){ .from = fds[0], .to = fds[2] };
	for (int i = 0; i < 3; i++) {
		console->fds[i] = fd_take(&fds[i]);
		fd_set_nonblocking(console->fds[i]);
	}
}

static void report_line(struct console *console)
{
	console->line[console->line_size] = '\0';
	if (console->line_size)
		notify_text(SESSION_CONSOLE_LINE, console->guest, console->line);
	console->line_size = 0;
}

static void report_lines(struct console *console, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		bool is_end = !bytes[i] || bytes[i] == '\r' || bytes[i] == '\n';

		if (!is_end)
			console->line[console->line_size++] = (char)bytes[i];
		if (is_end || console->line_size == sizeof(console->line) - 1)
			report_line(console);
	}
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
static size_t pump(struct console_flow *flow, uint8_t *buffer, size_t capacity)
{
	size_t fresh = 0;

	if (flow->ready && flow->start == flow->end) {
		ssize_t size = read(flow->from, buffer, capacity);

		if (size == 0 || (size < 0 && errno != EAGAIN))
			flow->from = -1;
		flow->start = 0;
		flow->end = fresh = (size_t)MAX(size, 0);
	}
	if (flow->start < flow->end && flow->to >= 0) {
		ssize_t size = write(flow->to, buffer + flow->start, flow->end - flow->start);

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
	const struct console_flow before = console->output;
	size_t size =
		pump(&console->output, console->output_buffer, sizeof(console->output_buffer));

	if (size > ring_free_bytes(&console->tail))
		ring_drop(&console->tail, size - ring_free_bytes(&console->tail));
	ring_push(&console->tail, console->output_buffer, size);
	if (console->reports_lines)
		report_lines(console, console->output_buffer, size);
	pump(&console->input, console->input_buffer, sizeof(console->input_buffer));
	if (console->output.to != before.to)
		notify(SESSION_CONSOLE_LOST_READER, console->guest, NULL, 0);
	if (console->output.from != before.from) {
		console_report(console, WIRE_BOOT_FAILURE, SESSION_BOOT_FAILURE);
		console_report(console, "Kernel panic - not syncing: ", SESSION_PANIC);
		notify(SESSION_CONSOLE_DRAINED, console->guest, NULL, 0);
	}
}

/* Returns a copy of the tail in which each line ends with a NUL. It lasts until the next call. */
static const char *split_tail(const struct console *console)
{
	static char text[CONSOLE_TAIL_BYTES + 1];
	struct iovec span[2];
	struct scatter tail = { span, ring_span(&console->tail, 0, console->tail.used, span),
				console->tail.used };

	scatter_read(&tail, 0, text, tail.size);
	for (size_t i = 0; i < tail.size; i++)
		if (text[i] == '\r' || text[i] == '\n')
			text[i] = '\0';
	text[tail.size] = '\0';
	return text;
}

void console_report(const struct console *console, const char *mark, enum session_event_kind kind)
{
	const char *text = split_tail(console), *found = NULL;
	char detail[512];

	for (size_t at = 0; at < console->tail.used; at += strlen(text + at) + 1)
		found = strstr(text + at, mark) ?: found;
	if (!found)
		return;
	snprintf(detail, sizeof(detail), "%s", found + strlen(mark));
	notify_text(kind, console->guest, detail);
}

static void report_last_lines(const struct console *console)
{
	static char all[LAST_LINES * LINE_BYTES + 1];
	const char *text = split_tail(console), *last[LAST_LINES];
	size_t count = 0;

	for (size_t at = 0; at < console->tail.used; at += strlen(text + at) + 1)
		if (text[at])
			last[count++ % LAST_LINES] = text + at;
	all[0] = '\0';
	for (size_t i = count - MIN(count, LAST_LINES); i < count; i++) {
		const char *line = last[i % LAST_LINES];
		char safe[LINE_BYTES] = "";

		text_append_escaped(safe, sizeof(safe), line, strlen(line));
		text_append(all, sizeof(all), "%s\n", safe);
	}
	notify_text(SESSION_LAST_LINES, console->guest, all);
}

void console_close(struct console *console)
{
	report_line(console);
	report_last_lines(console);
	FOR_EACH (fd, console->fds)
		fd_close(fd);
	console_init(console);
}
