/* The commands and their options, declared once. Parsing, help, manual and completion follow. */
#pragma once

#include "cli.h"
#include "option_spec.h"

enum command_id {
	COMMAND_RUN,
	COMMAND_CREATE,
	COMMAND_EXEC,
	COMMAND_PS,
	COMMAND_ATTACH,
	COMMAND_KILL,
	COMMAND_CP,
	COMMAND_SSH_CONFIG,
	COMMAND_SSH_PROXY,
	COMMAND_LS,
	COMMAND_INSPECT,
	COMMAND_STATS,
	COMMAND_LOGS,
	COMMAND_DIFF,
	COMMAND_REPORT,
	COMMAND_STOP,
	COMMAND_START,
	COMMAND_UPDATE,
	COMMAND_RM,
	COMMAND_GC,
	COMMAND_FORK,
	COMMAND_SLEEP,
	COMMAND_WAKE,
	COMMAND_MIGRATE,
	COMMAND_RECEIVE,
	COMMAND_AUDIT_SHOW,
	COMMAND_AUDIT_VERIFY,
	COMMAND_AUDIT_KEY,
	COMMAND_SNAPSHOT_CREATE,
	COMMAND_SNAPSHOT_LS,
	COMMAND_SNAPSHOT_VERIFY,
	COMMAND_SNAPSHOT_EXPORT,
	COMMAND_SNAPSHOT_IMPORT,
	COMMAND_SNAPSHOT_RM,
	COMMAND_IMAGE_IMPORT,
	COMMAND_IMAGE_PULL,
	COMMAND_IMAGE_BUILD,
	COMMAND_IMAGE_LS,
	COMMAND_IMAGE_INSPECT,
	COMMAND_IMAGE_RM,
	COMMAND_VOLUME_CREATE,
	COMMAND_VOLUME_LS,
	COMMAND_VOLUME_RM,
	COMMAND_SERVE,
	COMMAND_MCP,
	COMMAND_DOCTOR,
	COMMAND_COUNT,
};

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

/* The options of all commands. Their offsets are in a struct invocation. */
extern const struct option_spec options[];

#define FOR_EACH_OPTION(option, command)     \
	FOR_EACH_OPTION_IN (option, options) \
		if ((option)->commands & BIT((command)-commands))

extern const char commands_about[], commands_statuses[];
