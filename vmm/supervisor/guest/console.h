/* The guest's serial console. Its last lines are always kept, to explain a crash. */
#pragma once

#include "events.h"
#include "pollset.h"
#include "ring.h"

#define CONSOLE_TAIL_BYTES (16 * KIB)

struct console {
	int socket;
	struct console_flow {
		int from, to; /* with nowhere to go, bytes are dropped */
		bool ready;
		size_t start, end;
		uint8_t buffer[4 * KIB];
	} input, output;
	struct ring tail;
	uint8_t tail_storage[CONSOLE_TAIL_BYTES];

	struct events *events;
	size_t line_size;
	char line[KIB]; /* for the log; a longer one is split */
};

/* Returns the guest's end. INPUT and OUTPUT may be -1, and are never closed. EVENTS may be NULL. */
int console_open(struct console *console, int input, int output, struct events *events,
		 struct error *err);
void console_close(struct console *console);

void console_watch(struct console *console, struct pollset *set);
void console_pump(struct console *console);

/* The guest's end has closed, and all that it sent has been passed on. */
bool console_is_drained(const struct console *console);

static inline bool console_lost_its_reader(const struct console *console)
{
	return console->output.to < 0;
}

/* Finds the last line with MARK in it, and copies what follows the mark. */
bool console_find(const struct console *console, const char *mark, char *text, size_t capacity);

/* The last lines, escaped, each with its newline. */
void console_last_lines(const struct console *console, char *text, size_t capacity);
