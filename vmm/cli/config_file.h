/* --config FILE: a YAML or JSON mapping, whose keys are the long names of options, or "command". */
#pragma once

#include "commands.h"

/* An error starts with the path and the line. */
int config_file_read(const char *path, const struct command *command, struct invocation *invocation,
		     struct error *err);
