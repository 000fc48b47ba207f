/* The commands. Each gets the words after its name, and returns the exit status. */
#pragma once

#include "util.h"

enum {
	EXIT_TIMEOUT = 124,
	EXIT_VMM_FAILED = 125,
	EXIT_SIGNAL_BASE = 128
};

int command_run(char **words);
int command_doctor(char **words);

/* One line on standard error, safe whatever the arguments hold. Returns EXIT_VMM_FAILED. */
PRINTF_LIKE(1) int say(const char *format, ...);
