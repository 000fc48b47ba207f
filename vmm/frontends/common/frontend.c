#include "frontend.h"

#include <signal.h>
#include <sodium.h>
#include <string.h>

#include "help.h"
#include "options.h"
#include "text.h"

void frontend_parse(const char *name, char **words, struct invocation *invocation)
{
	const struct command *command = commands;
	struct error err;

	while (strcmp(command->name, name) != 0)
		command++;
	if (options_parse(command, words, invocation, &err) < 0)
		exit(say("%s", err.text));
	if (invocation->help) {
		help_print(command);
		exit(EXIT_SUCCESS);
	}
	if (sodium_init() < 0)
		exit(say("cannot set up libsodium"));
	signal(SIGPIPE, SIG_IGN);
}

int frontend_check(int result, const struct vmm_error *error, struct error *err)
{
	return result < 0 ? fail_as(err, (int)error->code, "%s", error->message) : result;
}

void frontend_choose_snapshot(struct vmm_config *config, const char *snapshot)
{
	config->from = snapshot;
	config->image = config->rootfs = config->kernel = config->initrd = config->append = NULL;
	config->cloud_init = config->pool = NULL;
	config->copy_in = config->disks = config->volumes = NULL;
	config->cpus = config->memory_bytes = config->disk_bytes = 0;
	config->read_only = config->init = false;
}

void frontend_choose_pool(struct vmm_config *config, const char *pool)
{
	frontend_choose_snapshot(config, NULL);
	config->boot = NULL;
	config->pool = pool;
}

void frontend_append_random(char *name, size_t capacity, size_t count)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789";

	while (count--)
		text_append(name, capacity, "%c",
			    letters[randombytes_uniform(sizeof(letters) - 1)]);
}
