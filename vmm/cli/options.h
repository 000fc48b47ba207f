/* Turns a command's words and configuration files into a struct invocation. */
#pragma once

#include "commands.h"

/* Fills all of INVOCATION, from any --config files and then from WORDS. */
int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *err);
