#pragma once

#include <limits.h>
#include <spawn.h>

#include "error.h"

/* The path of RELATIVE, taken from the directory of the running program. */
int program_find(const char *relative, char path[PATH_MAX], struct error *err);

/* As posix_spawn(), in a session of its own, and with no signal blocked or ignored. */
int program_spawn_apart(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
			char *const *arguments, char *const *environment);
