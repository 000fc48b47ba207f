/* The vmm program: finds the command, parses its options and runs it. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "help.h"
#include "locate.h"
#include "options.h"
#include "suggestion.h"
#include "text.h"

/* If a standard stream were closed, the first file that we open would be taken for it. */
static void fill_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static bool is_help(const char *word)
{
	return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

/* Moves *WORDS past the command's name. If there is none such, prints why and returns NULL. */
static const struct command *find_command(char ***words)
{
	const char *first = *(*words)++;
	bool is_group = command_is_group(first);
	char name[64] = "", members[128] = "";
	struct suggestion closest = { .typed = name };

	text_append(name, sizeof(name), "%s", first);
	if (is_group && **words)
		text_append(name, sizeof(name), " %s", *(*words)++);
	FOR_EACH (command, commands) {
		if (strcmp(name, command->name) == 0)
			return command;
		suggestion_offer(&closest, command->name);
		if (command_in_group(command, first))
			text_append(members, sizeof(members), "%s%s", members[0] ? ", " : "",
				    command_in_group(command, first));
	}
	if (is_group && strcmp(name, first) == 0)
		say("%s needs one of these after it: %s", first, members);
	else if (is_group)
		say("there is no command %s; vmm %s has %s", name, first, members);
	else if (closest.best)
		say("there is no command %s; did you mean %s?", name, closest.best);
	else
		say("there is no command %s; see vmm --help", name);
	return NULL;
}

/* The other program parses the words, so that a --config that is a pipe is read only once. */
static int exec_front_end(const struct command *command, char **words)
{
	char name[32] = "", path[PATH_MAX];
	struct error err;

	text_append(name, sizeof(name), "vmm-%s", command->name);
	if (locate_helper(name, path, &err) < 0)
		return say("%s", err.text);
	words[-1] = path;
	execv(path, words - 1);
	return say("cannot start %s: %s", path, strerror(errno));
}

static int dispatch(char **words)
{
	static struct invocation invocation;
	struct error err;

	if (!words[0])
		return say(
			"give a command, or a root to run with --image NAME or --rootfs FILE; see "
			"vmm --help");
	if (strcmp(words[0], "--version") == 0) {
		printf("vmm %s\n", vmm_version());
		return EXIT_SUCCESS;
	}
	bool asks_help = is_help(words[0]);
	words += asks_help;
	if ((asks_help && (!words[0] || words[0][0] == '-')) ||
	    (command_is_group(words[0]) && (words[1] ? is_help(words[1]) : asks_help))) {
		help_print_overview();
		return EXIT_SUCCESS;
	}
	const struct command *command =
		words[0][0] == '-' ? &commands[COMMAND_RUN] : find_command(&words);
	if (!command)
		return STATUS_FAILED;
	if (!asks_help && !command->run)
		return exec_front_end(command, words);
	if (!asks_help && options_parse(command, words, &invocation, &err) < 0)
		return say("%s", err.text);
	if (!asks_help && !invocation.help)
		return command->run(&invocation);
	help_print(command);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	int status = dispatch(argc > 0 ? argv + 1 : argv);
	return fflush(stdout) == 0 && !ferror(stdout)
		       ? status
		       : say("cannot write the output: %s", strerror(errno));
}
