/* The table of commands. Parsing, the help, the manual and completion all follow from it. */
#pragma once

#include "cli.h"
#include "flags.h"

#define ANY_NUMBER UINT32_MAX

struct command {
	const char *name; /* one word or two */
	command_fn *run;  /* NULL if the program vmm-NAME under libexec does it */
	const char *usage;
	const char *needs[2]; /* What each required operand is, for the error that it is missing. */
	unsigned most_operands;
	enum {
		OPERAND_OTHER,
		OPERAND_SANDBOX,
		OPERAND_IMAGE,
		OPERAND_VOLUME,
		OPERAND_SNAPSHOT,
		OPERAND_FILE
	} operand;
	bool takes_program; /* the words after its operands */
	const char *summary;
	const char *details; /* in lines that fit a terminal, or NULL */
};

extern const struct command commands[COMMAND_COUNT];

/* If COMMAND has two words and the first is GROUP: the second. Otherwise NULL. */
const char *command_in_group(const struct command *command, const char *group);

bool command_is_group(const char *word);

#define FOR_EACH_OPTION(option, command)     \
	FOR_EACH_OPTION_IN (option, options) \
		if ((option)->commands & BIT((command)-commands))

extern const char commands_about[], commands_statuses[];
