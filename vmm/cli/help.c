#include "help.h"

#include <string.h>

#include "text.h"

static void print_options(const struct command *command)
{
	FOR_EACH_OPTION (option, command) {
		char names[64] = "";

		if (option->letter)
			text_append(names, sizeof(names), "-%c, ", option->letter);
		text_append(names, sizeof(names), "%s--%s %s", option->letter ? "" : "    ",
			    option->name, option->value_name ?: "");
		printf("  %-29s%s%s\n", names, option->help, option->is_limit ? "; or none" : "");
	}
}

void help_print_overview(void)
{
	size_t width = 0;

	FOR_EACH (command, commands)
		width = MAX(width, strlen(command->name));
	printf("usage: vmm [run] %s\n"
	       "       vmm COMMAND [ARG...]\n"
	       "       vmm COMMAND --help\n"
	       "       vmm --version\n\n%s\nCommands:\n",
	       commands[COMMAND_RUN].usage, commands_about);
	FOR_EACH (command, commands)
		printf("  %-*s  %s\n", (int)width, command->name, command->summary);
	printf("\nOptions of run:\n");
	print_options(&commands[COMMAND_RUN]);
	printf("\n%s", commands_statuses);
}

void help_print(const struct command *command)
{
	printf("usage: vmm %s %s\n\nTo %s.\n%s\nOptions:\n", command->name, command->usage,
	       command->summary, command->details ?: "");
	print_options(command);
	if (command->takes_program)
		printf("\n%s", commands_statuses);
}
