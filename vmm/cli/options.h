/* Parses a command's words, by the tables of commands.h. */
#pragma once

#include "commands.h"

/* Fills all of INVOCATION, from any --config files and then from WORDS. */
int options_parse(const struct command *command, char **words, struct invocation *invocation,
		  struct error *err);

const struct option_spec *options_find(const struct command *command, const char *name);

/* TEXT is NULL for a flag, and must outlast INVOCATION. */
int options_store(const struct option_spec *option, const char *text, struct invocation *invocation,
		  struct error *err);

/* The error for a NAME that COMMAND lacks. DASHES is what was typed before it. Returns -1. */
int options_refuse(const struct command *command, const char *dashes, const char *name,
		   struct error *err);
