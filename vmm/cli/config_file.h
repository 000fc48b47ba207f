/* --config FILE: a YAML or JSON mapping, whose keys are the long names of options, or "command". */
#pragma once

#include "parser.h"

/*
 * Stores the file's options as PARSER would, and its "command" in *PROGRAM. That key is refused if
 * PROGRAM is NULL. An error starts with the path and the line.
 */
int config_file_read(const char *path, const struct parser *parser, const char *const **program,
		     struct error *err);
