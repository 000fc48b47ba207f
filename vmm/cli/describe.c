/*
 * describe man|bash|zsh|python: writes what follows from the tables of commands and options. That
 * is the manual page, a completion script, or the Python package's table.
 */
#include <string.h>

#include "commands.h"
#include "python_table.h"
#include "text.h"

static void print_roff(const char *text)
{
	for (; *text; text++)
		fputs(*text == '-'    ? "\\-"
		      : *text == '\'' ? "\\(aq"
				      : (char[]){ *text, '\0' },
		      stdout);
}

static void print_manual_section(const struct command *command)
{
	printf(".SS vmm %s ", command->name);
	print_roff(command->usage);
	printf("\nTo ");
	print_roff(command->summary);
	printf(".\n");
	print_roff(command->details ?: "");
	FOR_EACH_OPTION (option, command) {
		if (option->commands == UINT64_MAX)
			continue;
		printf(".TP\n");
		if (option->letter)
			printf("\\fB\\-%c\\fR, ", option->letter);
		printf("\\fB\\-\\-");
		print_roff(option->name);
		printf("\\fR \\fI%s\\fR\n\\&", option->value_name ?: "");
		print_roff(option->help);
		printf("%s\n", option->is_limit ? "; or none" : "");
	}
}

static void print_manual(void)
{
	static const char *const variables[][2] = {
		{ "VMM_HOME",
		  "Where sandboxes, images, snapshots, volumes and logs are kept. The default is "
		  "$XDG_STATE_HOME/vmm, or ~/.local/state/vmm." },
		{ "VMM_REGISTRY",
		  "HOST[:PORT] of a mirror, for images whose names have no registry." },
		{ "VMM_INSECURE_REGISTRIES",
		  "Those that may be reached without TLS, with commas." },
		{ "DOCKER_CONFIG", "Where Docker's config.json is. The default is ~/.docker." },
		{ "VMM_CGROUP", "The cgroup under which --cpu-quota makes its own." },
		{ "VMM_LIBEXEC", "Where the helper programs, the agent and the kernel are." },
	};

	printf(".TH VMM 1 \"\" \"vmm %s\"\n.ad l\n.nh\n"
	       ".SH NAME\nvmm \\- run commands in jailed microVMs\n"
	       ".SH SYNOPSIS\n.B vmm\n.I COMMAND\n.RI [ ARG ...]\n"
	       ".SH DESCRIPTION\n%s.PP\n",
	       vmm_version(), commands_about);
	print_roff(
		"Every command takes --help, and --config FILE: a YAML or JSON mapping whose keys\n"
		"are the long names of its options. Sizes are in powers of 1024, as in 512M or\n"
		"1.5G. Durations are as in 30s, 500ms or 1h30m.\n");
	printf(".SH COMMANDS\n");
	FOR_EACH (command, commands)
		print_manual_section(command);
	printf(".SH EXIT STATUS\n");
	print_roff(commands_statuses);
	printf(".SH ENVIRONMENT\n");
	FOR_EACH (variable, variables) {
		printf(".TP\n.B %s\n", (*variable)[0]);
		print_roff((*variable)[1]);
		putchar('\n');
	}
}

static bool takes_file(const struct option_spec *option)
{
	return text_after(option->value_name, "FILE") || text_after(option->value_name, "HOST") ||
	       text_after(option->value_name, "SOCKET");
}

/* Returns the vmm command that lists the names which COMMAND takes, or NULL. */
static const char *find_lister(const struct command *command)
{
	return command->operand == OPERAND_SANDBOX    ? "ls -q"
	       : command->operand == OPERAND_IMAGE    ? "image ls -q"
	       : command->operand == OPERAND_SNAPSHOT ? "snapshot ls -q"
	       : command->operand == OPERAND_POOL     ? "pool ls -q"
	       : command->operand == OPERAND_VOLUME   ? "volume ls -q"
						      : NULL;
}

static int first_word_size(const struct command *command)
{
	return (int)strcspn(command->name, " ");
}

/* Returns whether no earlier command starts with the same word. A group's commands are adjacent. */
static bool is_first_of_its_name(const struct command *command)
{
	return command == commands ||
	       strncmp(command[-1].name, command->name, (size_t)first_word_size(command) + 1) != 0;
}

static void print_first_words(void)
{
	FOR_EACH (command, commands)
		if (is_first_of_its_name(command))
			printf("%.*s ", first_word_size(command), command->name);
}

/* Prints code for either shell, which sets $members to the words that may follow $command. */
static void print_groups(void)
{
	printf("\tlocal members=''\n\tcase $command in\n");
	FOR_EACH (command, commands) {
		char group[16];

		snprintf(group, sizeof(group), "%.*s", first_word_size(command), command->name);
		if (!is_first_of_its_name(command) || !command_is_group(group))
			continue;
		printf("\t%s) members='", group);
		FOR_EACH (member, commands)
			if (command_in_group(member, group))
				printf("%s ", command_in_group(member, group));
		printf("' ;;\n");
	}
	printf("\tesac\n");
}

static void print_bash_case(const struct command *command)
{
	printf("\t'%s')\n\t\tlister='%s'\n\t\toptions='", command->name,
	       find_lister(command) ?: "");
	FOR_EACH_OPTION (option, command)
		printf("--%s ", option->name);
	printf("'\n\t\tvalued=' ");
	FOR_EACH_OPTION (option, command) {
		if (option->value_name)
			printf("--%s ", option->name);
		if (option->value_name && option->letter)
			printf("-%c ", option->letter);
	}
	printf("'\n\t\t;;\n");
}

static void print_bash(void)
{
	printf("_vmm() {\n"
	       "\tlocal word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]}\n"
	       "\tlocal words='' lister='' options='' valued=''\n"
	       "\t[[ $command == -* ]] && command=run\n");
	print_groups();
	printf("\t[[ -n $members ]] && command+=\" ${COMP_WORDS[2]}\"\n"
	       "\tcase $command in\n");
	FOR_EACH (command, commands)
		print_bash_case(command);
	printf("\tesac\n"
	       "\tif [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ||\n"
	       "\t\t$valued == *\" ${COMP_WORDS[COMP_CWORD - 1]} \"* ]]; then\n"
	       "\t\treturn\n"
	       "\telif [[ $word == -* ]]; then\n"
	       "\t\twords=$options\n"
	       "\telif ((COMP_CWORD == 1)); then\n"
	       "\t\twords='");
	print_first_words();
	printf("'\n\telif [[ $COMP_CWORD == 2 && -n $members ]]; then\n"
	       "\t\twords=$members\n"
	       "\telif [[ -n $lister ]]; then\n"
	       "\t\t# shellcheck disable=SC2086\n"
	       "\t\twords=$(\"$1\" $lister 2>/dev/null)\n"
	       "\tfi\n"
	       "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	       "}\n"
	       "complete -o default -F _vmm vmm\n");
}

/* Escapes TEXT for an option's description, which stands in brackets within single quotes. */
static void print_zsh_text(const char *text)
{
	for (; *text; text++)
		printf("%s%c", *text == '\'' ? "'\\'" : strchr("[]:", *text) ? "\\" : "", *text);
}

static void print_zsh_option(const struct option_spec *option, const char *spelling)
{
	printf(" \\\n\t\t\t'%s%s[", option_is_list(option) ? "*" : "", spelling);
	print_zsh_text(option->help);
	printf("]");
	if (option->value_name) {
		printf(":");
		print_zsh_text(option->value_name);
		printf(":%s", takes_file(option) ? "_files" : " ");
	}
	printf("'");
}

static void print_zsh_case(const struct command *command)
{
	char spelling[64];

	printf("\t'%s')\n\t\t_arguments -s -S", command->name);
	FOR_EACH_OPTION (option, command) {
		snprintf(spelling, sizeof(spelling), "--%s%s", option->name,
			 option->value_name ? "=" : "");
		print_zsh_option(option, spelling);
		snprintf(spelling, sizeof(spelling), "-%c%s", option->letter,
			 option->value_name ? "+" : "");
		if (option->letter)
			print_zsh_option(option, spelling);
	}
	if (find_lister(command))
		printf(" \\\n\t\t\t'%s:name:{compadd -- $($program %s 2>/dev/null)}'",
		       command->most_operands == ANY_NUMBER ? "*" : "1", find_lister(command));
	else if (command->operand == OPERAND_FILE)
		printf(" \\\n\t\t\t'*:file:_files'");
	else if (command->most_operands)
		printf(" \\\n\t\t\t'1:name: '");
	printf("\n\t\t;;\n");
}

static void print_zsh(void)
{
	printf("#compdef vmm\n"
	       "local program=$words[1] command=run\n"
	       "if [[ $words[2] != -* ]]; then\n"
	       "\t((CURRENT == 2)) && { compadd ");
	print_first_words();
	printf("; return; }\n"
	       "\tcommand=$words[2]\n"
	       "\tshift words && ((CURRENT--))\n"
	       "fi\n");
	print_groups();
	printf("if [[ -n $members ]]; then\n"
	       "\t((CURRENT == 2)) && { compadd ${=members}; return; }\n"
	       "\tcommand+=\" $words[2]\"\n"
	       "\tshift words && ((CURRENT--))\n"
	       "fi\n"
	       "case $command in\n");
	FOR_EACH (command, commands)
		print_zsh_case(command);
	printf("esac\n");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*print)(void);
	} kinds[] = { { "man", print_manual },
		      { "bash", print_bash },
		      { "zsh", print_zsh },
		      { "python", python_table_print } };

	FOR_EACH (kind, kinds) {
		if (argc == 2 && strcmp(argv[1], kind->name) == 0) {
			kind->print();
			return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
		}
	}
	fputs("usage: describe man|bash|zsh|python\n", stderr);
	return EXIT_FAILURE;
}
