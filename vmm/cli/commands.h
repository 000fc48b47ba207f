/* The table of commands. Parsing, the help, the manual and completion all follow from it. */
#pragma once

#include "cli.h"
#include "flags.h"

#define ANY_NUMBER UINT32_MAX

struct command {
	const char *name; /* It has one word or two. */
	command_fn *run;  /* If it is NULL, the program vmm-NAME under libexec is run instead. */
	const char *usage;
	const char *needs[2]; /* These describe the required operands, for errors. */
	unsigned most_operands;
	enum {
		OPERAND_OTHER,
		OPERAND_SANDBOX,
		OPERAND_IMAGE,
		OPERAND_VOLUME,
		OPERAND_SNAPSHOT,
		OPERAND_POOL,
		OPERAND_FILE
	} operand;	    /* The shells complete this kind of name. */
	bool takes_program; /* The words after its operands are a command for the guest. */
	const char *summary;
	const char *details; /* These are lines that fit a terminal, or NULL. */
};

extern const struct command commands[COMMAND_COUNT];

/* Returns the second word of COMMAND's name if the first is GROUP, and otherwise NULL. */
const char *command_in_group(const struct command *command, const char *group);

bool command_is_group(const char *word);

#define FOR_EACH_OPTION(option, command)     \
	FOR_EACH_OPTION_IN (option, options) \
		if ((option)->commands & BIT((command)-commands))

extern const char commands_about[], commands_statuses[];
