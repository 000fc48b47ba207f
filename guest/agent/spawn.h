/* Starts the process that a START frame describes. */
#pragma once

#include <sys/ioctl.h>
#include <sys/types.h>

#include "error.h"
#include "wire.h"

/* The descriptors are our ends, and the caller's to close. Those that do not apply are -1. */
struct child {
	pid_t pid;
	int stdio[3];
	int terminal;
	int failure;
};

/* Does not wait for the exec, which a broken file system could hold up for ever. */
int spawn(const struct wire_frame *start, struct child *child, struct error *err);

bool spawn_has_field(const struct wire_frame *start, enum wire_field kind);

/*
 * Call this once `failure` is readable. It gives why the child never ran its command, or an empty
 * text.
 */
void spawn_read_failure(struct child *child, struct error *failure);

static inline struct winsize spawn_window_size(uint32_t terminal)
{
	return (struct winsize){ .ws_row = (uint16_t)(terminal >> 16),
				 .ws_col = (uint16_t)terminal };
}
