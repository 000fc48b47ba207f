/* Finds the files that are installed with this program, and starts programs that are not jailed. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "error.h"

/* The path of RELATIVE, taken from the directory of the running program. */
int program_find(const char *relative, char path[PATH_MAX], struct error *err);

/* Opens the program with this NAME, beside the running one, for execveat(). Also gives its PATH. */
int program_open(const char *name, char path[PATH_MAX], struct error *err);

/*
 * From now on, program_open() gives the file that has this NAME today, even after an upgrade has
 * replaced it. A jailed program understands only a parent of its own build, so a parent that lives
 * long calls this before it has threads. NAME is not copied.
 */
int program_keep(const char *name, struct error *err);

/* Returns a new descriptor for a program that has been kept, or -1. */
int program_copy_kept(const char *name);

#define PROGRAM_MAX_FDS 4

struct program {
	const char *const *arguments;	/* The first is looked up in PATH, as by a shell. */
	const char *path;		/* If set, this file is run, whatever the first argument. */
	const char *const *environment; /* NULL for ours */
	/* Its only descriptors, from 0 up. A -1, and stdio past the count, means /dev/null. */
	int fds[PROGRAM_MAX_FDS], fd_count;
	bool has_own_session; /* Our terminal and its signals do not reach it. */
};

/* Returns a pidfd, or -1 with errno. */
int program_start(const struct program *program);

/* Waits for the process and closes *PIDFD. The status is zero if it is not ours to reap. */
siginfo_t program_reap(int *pidfd);

/*
 * Starts the program and waits. Returns its status as a shell would give it, or -1 with errno.
 * After TIMEOUT_MS, unless that is 0, it is killed, with its group if it has one, and errno is
 * ETIMEDOUT.
 */
int program_run(const struct program *program, uint64_t timeout_ms);
