/* Prints the help from the tables of commands and options. */
#pragma once

#include "commands.h"

void help_print_overview(void);
void help_print(const struct command *command);
