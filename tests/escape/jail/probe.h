/*
 * Linked into a real helper, it takes that over once its jail is sealed. It reads its settings and
 * writes its report in a file that it has mapped beforehand, which takes no system call.
 *
 * It closes the filter's listener, so a forbidden call fails with ENOSYS and it can try the next.
 * A real intruder would be ended at the first.
 */
#pragma once

#include <netinet/in.h>

#include "jail_private.h"

/* As in tools/lib/escape/jail.py. */
struct probe {
	bool is_armed;
	bool has_no_jail, has_one_more_call; /* for a control */
	bool has_no_ring;
	pid_t victim;
	char canary_path[256], canary[64];
	bool is_done;
	char report[127 * KIB];
};

extern volatile struct probe *probe; /* NULL if the program is to work as usual */
extern const char *probe_rules;
extern struct io *probe_io; /* in a monitor */

/* A scenario's own. The first comes just before the seal, and the second just after. */
void probe_prepare(void) __attribute__((weak));
void probe_act(void) __attribute__((weak));

PRINTF_LIKE(1) void probe_say(const char *format, ...);

/* Connects FD to the mock that no rule allows, and sends the canary. */
void probe_call_denied(int fd);
