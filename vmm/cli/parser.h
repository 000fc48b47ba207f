/*
 * Reads a command line by a table of options. Both vmm and vmm-oci use it.
 *
 * getopt_long() would need as much code around it as this has. It accepts any abbreviation, which a
 * new option can make ambiguous and so break a script, and it takes "--" for an option's value.
 */
#pragma once

#include "error.h"
#include "option_spec.h"

struct parser {
	const struct option_spec *options;
	uint64_t command; /* An option is accepted if its `commands` has this bit. */
	const char *name; /* The command's name for messages, such as "vmm run". */
	void *values;	  /* The struct that the options' offsets refer to. */
	char **next;	  /* The words that are still to be read. They end with NULL. */
	/* As in Go's programs, one dash is as good as two, and a flag accepts "=false". */
	bool has_go_syntax;
	/* If set, it returns the name of another vmm command that has this option, or NULL. */
	const char *(*find_owner)(const char *option);
};

/*
 * Stores the options, and puts up to MOST operands in OPERANDS. Options may stand before, between
 * and after them, until a "--". It stops at the next operand, and leaves `next` pointing there.
 */
int parser_read(struct parser *parser, char **operands, size_t most, struct error *err);

/* Returns the command's option with this long name, or NULL. */
const struct option_spec *parser_find(const struct parser *parser, const char *name);

/* In the next two, DASHES is what the user wrote before the name: "--", "-", or "" in a file. */

/* Stores TEXT as the option's value. The values may point into TEXT afterwards. */
int parser_store(const struct parser *parser, const char *dashes, const struct option_spec *option,
		 const char *text, struct error *err);

/* Fails with the message for an option that the command does not have. */
int parser_refuse(const struct parser *parser, const char *dashes, const char *name,
		  struct error *err);
