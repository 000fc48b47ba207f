/* The exit statuses that are not a command's own. */
#pragma once

#include <sys/wait.h>

enum {
	STATUS_TIMEOUT = 124,
	STATUS_FAILED = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
};

/* Turns a status from wait() into the one that a shell would report. */
static inline int status_from_wait(int status)
{
	return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
