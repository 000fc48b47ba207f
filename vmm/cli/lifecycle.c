/* vmm create, start, stop, sleep, wake, update, rm and gc. */
#include <string.h>

#include "cli.h"
#include "listing.h"

struct vmm_sandbox *cli_open(const char *name)
{
	struct vmm_sandbox *sandbox;
	struct vmm_error error;

	say_result(vmm_open(name, say_warning, NULL, &sandbox, &error), &error);
	return sandbox;
}

int cli_remove_each(const struct invocation *invocation,
		    int (*remove)(const char *name, struct vmm_error *error))
{
	int status = EXIT_SUCCESS;
	struct vmm_error error;

	for (char **name = invocation->operands; *name; name++)
		if (remove(*name, &error) < 0 &&
		    !(invocation->force && error.code == VMM_ERROR_NOT_FOUND))
			status = say("%s", error.message);
	return status;
}

int command_create(struct invocation *invocation)
{
	struct vmm_config *config = &invocation->config;
	struct vmm_sandbox *sandbox;
	struct vmm_error error;

	/* A name in a --config file is only a default. */
	config->name = invocation->operands[0] ?: config->name;
	if (!config->name)
		return say("create needs a name for the sandbox, as in: vmm create NAME --image "
			   "IMAGE");
	config->progress = say_progress;
	say_busy("booting");
	int result = vmm_create(config, &invocation->command, &sandbox, &error);
	vmm_close(sandbox);
	return say_result(result, &error);
}

typedef int action_fn(struct vmm_sandbox *sandbox, const struct invocation *invocation,
		      struct vmm_error *error);

static action_fn remove_sandbox;

/* After a failure, it goes on with the remaining sandboxes. */
static int for_each_sandbox(const struct invocation *invocation, const char *activity,
			    action_fn *act)
{
	int status = EXIT_SUCCESS;

	for (char **name = invocation->operands; *name; name++) {
		struct vmm_sandbox *sandbox;
		struct vmm_error error;

		say_busy(activity);
		int result = vmm_open(*name, say_warning, NULL, &sandbox, &error);
		if (result == 0)
			result = act(sandbox, invocation, &error);
		vmm_close(sandbox);
		if (result < 0 && invocation->force && act == remove_sandbox &&
		    error.code == VMM_ERROR_NOT_FOUND)
			result = 0;
		status = say_result(result, &error) ?: status;
	}
	return status;
}

static int start(struct vmm_sandbox *sandbox, const struct invocation *invocation,
		 struct vmm_error *error)
{
	(void)invocation;
	return vmm_start(sandbox, error);
}

int command_start(struct invocation *invocation)
{
	return for_each_sandbox(invocation, "booting", start);
}

static int stop(struct vmm_sandbox *sandbox, const struct invocation *invocation,
		struct vmm_error *error)
{
	return vmm_stop(sandbox, invocation->grace_ms, error);
}

int command_stop(struct invocation *invocation)
{
	return for_each_sandbox(invocation, "stopping", stop);
}

static int put_to_sleep(struct vmm_sandbox *sandbox, const struct invocation *invocation,
			struct vmm_error *error)
{
	(void)invocation;
	return vmm_sleep(sandbox, error);
}

int command_sleep(struct invocation *invocation)
{
	return for_each_sandbox(invocation, "saving", put_to_sleep);
}

static int wake(struct vmm_sandbox *sandbox, const struct invocation *invocation,
		struct vmm_error *error)
{
	return vmm_wake(sandbox, invocation->force ? VMM_WAKE_FORCE : 0, error);
}

int command_wake(struct invocation *invocation)
{
	return for_each_sandbox(invocation, "waking", wake);
}

static int update(struct vmm_sandbox *sandbox, const struct invocation *invocation,
		  struct vmm_error *error)
{
	return vmm_update(sandbox, &invocation->config, error);
}

int command_update(struct invocation *invocation)
{
	const struct vmm_config nothing = { .size = sizeof(nothing), .warn = say_warning };

	if (memcmp(&invocation->config, &nothing, sizeof(nothing)) == 0)
		return say(
			"there is nothing to change; give an option that vmm update --help lists");
	return for_each_sandbox(invocation, NULL, update);
}

static int remove_sandbox(struct vmm_sandbox *sandbox, const struct invocation *invocation,
			  struct vmm_error *error)
{
	return vmm_remove(sandbox, invocation->volumes ? VMM_REMOVE_VOLUMES : 0, error);
}

int command_rm(struct invocation *invocation)
{
	return for_each_sandbox(invocation, "removing", remove_sandbox);
}

int command_gc(struct invocation *invocation)
{
	struct vmm_error error;

	return say_result(invocation->keep_logs_ms == KEEP_LOGS_DEFAULT
				  ? vmm_gc(listing_print_name, NULL, &error)
				  : vmm_gc_keeping_logs(invocation->keep_logs_ms,
							listing_print_name, NULL, &error),
			  &error);
}
