/* vmm snapshot, fork, migrate and receive. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "listing.h"
#include "output.h"

int command_snapshot_create(struct invocation *invocation)
{
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_error error;

	if (!sandbox)
		return STATUS_FAILED;
	say_busy("saving");
	return say_result(vmm_snapshot_create(sandbox, invocation->operands[1],
					      invocation->disk_only ? VMM_SNAPSHOT_DISK_ONLY : 0,
					      &error),
			  &error);
}

static json_t *describe(const struct vmm_snapshot_info *snapshot, bool show_env)
{
	json_t *object = json_object();

	JSON_TEXT(snapshot, name);
	JSON_TEXT(snapshot, problem);
	JSON_TEXT(snapshot, sandbox);
	JSON_TEXT(snapshot, image);
	JSON_TEXT(snapshot, rootfs);
	json_object_set_new(object, "created_at", listing_json_time(snapshot->created_at_ms));
	JSON_FLAG(snapshot, disk_only);
	JSON_COUNT(snapshot, cpus);
	JSON_COUNT(snapshot, memory_bytes);
	JSON_COUNT(snapshot, used_bytes);
	JSON_COUNT(snapshot, unshared_bytes);
	json_object_set_new(
		object, "environment",
		json_texts(show_env ? snapshot->environment_with_values : snapshot->variables));
	return object;
}

static void list_snapshot(void *context, const struct vmm_snapshot_info *snapshot)
{
	struct listing *listing = context;
	uint64_t now_ms = clock_wall_ms();

	if (listing->json) {
		listing_add_object(listing, describe(snapshot, listing->show_env));
		return;
	}
	if (snapshot->problem)
		say("warning: the snapshot %s cannot be used: %s", snapshot->name,
		    snapshot->problem);
	struct quantity memory = quantity_format_size(snapshot->memory_bytes),
			used = quantity_format_size(snapshot->used_bytes),
			unshared = quantity_format_size(snapshot->unshared_bytes),
			age = quantity_format_duration(
				now_ms - MIN(now_ms, snapshot->created_at_ms ?: now_ms));
	listing_add_row(listing, (const char *[]){ snapshot->name, snapshot->sandbox ?: "-",
						   snapshot->disk_only ? "-" : memory.text,
						   used.text, unshared.text, age.text, NULL });
}

int command_snapshot_ls(struct invocation *invocation)
{
	struct listing listing =
		listing_begin(invocation, (const char *[]){ "NAME", "SANDBOX", "MEMORY", "USED",
							    "UNSHARED", "AGE", NULL });
	struct vmm_error error;

	return listing_end(&listing, vmm_snapshot_list(list_snapshot, &listing, &error), &error);
}

int command_snapshot_verify(struct invocation *invocation)
{
	int status = EXIT_SUCCESS;
	struct vmm_error error;

	for (char **name = invocation->operands; *name; name++) {
		say_busy("checking");
		status = say_result(vmm_snapshot_verify(*name, &error), &error) ?: status;
	}
	return status;
}

int command_snapshot_rm(struct invocation *invocation)
{
	return cli_remove_each(invocation, vmm_snapshot_remove);
}

static int export_to(const char *name, int fd)
{
	struct vmm_error error;

	say_busy("exporting");
	return say_result(vmm_snapshot_export(name, fd, &error), &error);
}

int command_snapshot_export(struct invocation *invocation)
{
	return output_write(invocation->operands[1], "a snapshot", export_to,
			    invocation->operands[0]);
}

int command_snapshot_import(struct invocation *invocation)
{
	const char *path = invocation->operands[0];
	int fd =
		strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct vmm_error error;

	if (fd < 0)
		return say("cannot open %s: %s", path, strerror(errno));
	if (isatty(fd))
		return say("a snapshot cannot come from a terminal; name a file, or redirect the "
			   "input");
	say_busy("importing");
	return say_result(
		vmm_snapshot_import(fd, invocation->operands[1], invocation->config.rootfs, &error),
		&error);
}

int command_fork(struct invocation *invocation)
{
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_error error;

	if (!sandbox)
		return STATUS_FAILED;
	say_busy("forking");
	return say_result(vmm_fork(sandbox, (const char *const *)invocation->operands + 1,
				   &invocation->config, &invocation->command, &error),
			  &error);
}

int command_migrate(struct invocation *invocation)
{
	const struct vmm_migration migration = { sizeof(migration), invocation->operands[1],
						 invocation->config.tap,
						 invocation->config.rootfs };
	struct vmm_sandbox *sandbox = cli_open(invocation->operands[0]);
	struct vmm_error error;

	if (!sandbox)
		return STATUS_FAILED;
	say_busy("migrating");
	return say_result(vmm_migrate(sandbox, &migration, &error), &error);
}

int command_receive(struct invocation *invocation)
{
	struct vmm_error error;

	(void)invocation;
	if (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
		return say("vmm migrate starts this on the other host, and not on a terminal; see "
			   "vmm migrate --help");
	return say_result(vmm_receive(STDIN_FILENO, STDOUT_FILENO, &error), &error);
}
