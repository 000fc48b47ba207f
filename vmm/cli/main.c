#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "options.h"
#include "vmm.h"

static const struct command {
	const char *name;
	int (*run)(char **words);
} commands[] = {
	{ "run", command_run },
	{ "doctor", command_doctor },
};

/* Otherwise the first file that we open would be taken for a standard stream. */
static void fill_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int dispatch(char **words)
{
	struct suggestion closest = { .typed = words[0] };

	if (!words[0])
		return say("name a root file system with --rootfs FILE; see vmm --help");
	if (strcmp(words[0], "--version") == 0) {
		printf("vmm %s\n", vmm_version());
		return EXIT_SUCCESS;
	}
	if (strcmp(words[0], "help") == 0)
		return command_run((char *[]){ "--help", NULL });
	if (words[0][0] == '-')
		return command_run(words);
	FOR_EACH (command, commands) {
		if (strcmp(words[0], command->name) == 0)
			return command->run(words + 1);
		suggestion_offer(&closest, command->name);
	}
	if (closest.best)
		return say("there is no command %s; did you mean %s?", words[0], closest.best);
	return say("there is no command %s; see vmm --help", words[0]);
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	int status = dispatch(argc > 0 ? argv + 1 : argv);
	return fflush(stdout) == 0 ? status : say("cannot write the output: %s", strerror(errno));
}
