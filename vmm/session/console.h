/* The guest's serial console. Its last lines are always kept, to explain a crash. */
#pragma once

#include "pollset.h"
#include "ring.h"
#include "session_protocol.h"

#define CONSOLE_TAIL_BYTES (16 * KIB)

struct console {
	uint32_t guest; /* Its number, for the events. */
	int fds[3];	/* The guest's socket, and the caller's input and output. */
	struct console_flow {
		int from, to; /* With nowhere to go, bytes are dropped. */
		bool ready;
		size_t start, end;
	} input, output;
	struct ring tail;

	bool reports_lines;
	size_t line_size;
	char line[KIB]; /* A longer one is split. */

	uint8_t output_buffer[4 * KIB], input_buffer[4 * KIB], tail_storage[CONSOLE_TAIL_BYTES];
};

void console_init(struct console *console);

/* Takes the FDS, which may be -1. */
void console_open(struct console *console, uint32_t guest, bool reports_lines, int fds[3]);

/* Reports SESSION_LAST_LINES. */
void console_close(struct console *console);

void console_watch(struct console *console, struct pollset *set);
void console_pump(struct console *console);

/* Finds the last line with MARK in it, and reports what follows the mark as an event of KIND. */
void console_report(const struct console *console, const char *mark, enum session_event_kind kind);
