#include "python_table.h"

#include <string.h>

#include "cli.h"
#include "flags.h"
#include "option_table.h"

/* For each type of option: how _native.py converts it, and its annotation. */
static const struct {
	const char *kind, *annotation;
} types[] = {
	[OPTION_STRING] = { "text", "Text" },
	[OPTION_DOCUMENT] = { "text", "str" },
	[OPTION_LIST] = { "texts", "Iterable[str]" },
	[OPTION_PAIRS] = { "pairs", "Mapping[str, str]" },
	[OPTION_FLAG] = { "flag", NULL },
	[OPTION_JAIL] = { "flag", NULL },
	[OPTION_COUNT] = { "count", "int" },
	[OPTION_SIZE] = { "bytes", "Size" },
	[OPTION_MEMORY] = { "bytes", "Size" },
	[OPTION_RATE] = { "bytes", "Size" },
	[OPTION_DURATION] = { "seconds", "float" },
	[OPTION_CPUS] = { "cpus", "float" },
};

/* Prints the option's keyword in Sandbox(), if it has one. */
static void print_keyword(const struct option_spec *option)
{
	const char *name = option->keyword ?: option->name[0] ? option->name : option->member;

	for (; *name && option->uses & FOR_CREATE; name++)
		putchar(*name == '-' ? '_' : *name);
}

static void print_member(size_t offset)
{
	FOR_EACH_OPTION_IN (option, options) {
		if (!option->member || option->offset != offset)
			continue;
		printf("    Member(\"%s\", \"%s\", \"%s\", \"", option->member,
		       types[option->type].kind, option->name);
		print_keyword(option);
		printf("\"%s),\n", option->is_limit ? ", is_limit=True" : "");
		return;
	}
	if (offset == offsetof(struct invocation, config.warn))
		puts("    Member(\"warn\", \"warn\"),");
	else if (offset == offsetof(struct invocation, config.warn_context))
		puts("    Member(\"warn_context\", \"pointer\"),");
	else if (offset == offsetof(struct invocation, config.progress))
		puts("    Member(\"progress\", \"pointer\"),");
	else
		exit(say("a member of a struct in vmm.h has no row in option_table.h"));
}

/* The struct is at START in a struct invocation. Its first member, the size, is left out. */
static void print_struct(const char *name, size_t start, size_t size)
{
	printf("\n%s = [\n", name);
	for (size_t at = sizeof(size_t); at < size; at += sizeof(union option_value))
		print_member(start + at);
	puts("]");
}

static void print_parameter(const struct option_spec *option)
{
	const char *annotation = types[option->type].annotation;

	printf("        ");
	print_keyword(option);
	if (annotation)
		printf(": %s%s | None = None,\n", annotation,
		       option->is_limit ? " | Literal[\"none\"]" : "");
	else
		puts(": bool = False,");
	/* Only the image may be given without its keyword. */
	if (strcmp(option->member, "image") == 0)
		puts("        *,\n        keep: bool = False,");
}

void python_table_print(void)
{
	puts("\"\"\"Do not edit this. It is generated from vmm/protocol/option_table.h, which says "
	     "how.\"\"\"\n\n"
	     "from collections.abc import Iterable, Mapping\n"
	     "from typing import Literal\n\n"
	     "from ._types import Configurable, Member, Size, Text");
	print_struct("CONFIG", offsetof(struct invocation, config), sizeof(struct vmm_config));
	print_struct("COMMAND", offsetof(struct invocation, command), sizeof(struct vmm_command));
	puts("\n\nclass WithOptions(Configurable):\n    def __init__(\n        self,");
	FOR_EACH_OPTION_IN (option, options)
		if (option->uses & FOR_CREATE)
			print_parameter(option);
	puts("    ) -> None:\n"
	     "        self._configure({key: value for key, value in locals().items() if key != "
	     "\"self\"})");
}
