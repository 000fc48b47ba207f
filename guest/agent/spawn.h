/* Starts the process that a START frame describes. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include "error.h"
#include "wire.h"

/* The statuses of a command that never ran. */
enum {
	SPAWN_FAILED = 125,
	SPAWN_CANNOT_RUN = 126,
	SPAWN_NOT_FOUND = 127
};

/* The descriptors are our ends, and the caller's to close. Those that do not apply are -1. */
struct child {
	pid_t pid;
	int stdio[3];
	int terminal;
	int failure;
};

/* Does not wait for the exec, which a broken file system could hold up for ever. */
int spawn(const struct wire_frame *start, struct child *child, struct error *err);

/* Once the child has ended: why it never ran its command, or no text. */
void spawn_read_failure(struct child *child, struct error *failure);

static inline struct winsize spawn_window_size(uint32_t terminal)
{
	return (struct winsize){ .ws_row = (uint16_t)(terminal >> 16),
				 .ws_col = (uint16_t)terminal };
}
