#include "clone.h"

#include <string.h>
#include <sys/file.h>

#include "chain.h"
#include "fd.h"
#include "policy.h"
#include "settings.h"
#include "snapshot.h"
#include "text.h"

static int refuse(const char *option, struct error *err)
{
	return fail_as(
		err, VMM_ERROR_INVALID,
		"%s cannot be changed in a guest that has booted; start from a snapshot that is "
		"`--disk-only`",
		option);
}

static int check_booted_guest(const struct checkpoint *saved, const struct vmm_config *config,
			      struct error *err)
{
	const struct vmm_config *old = &saved->record.config;
	const struct {
		const char *name;
		bool differs;
	} options[] = {
		{ "`--cpus`", config->cpus && config->cpus != saved->cpus },
		{ "`--memory`", config->memory_bytes && align_up(config->memory_bytes, MIB) !=
								saved->memory_bytes },
		{ "`--disk-size`", config->disk_bytes && config->disk_bytes != saved->disk_bytes },
		{ "`--kernel`", config->kernel },
		{ "`--initrd`", config->initrd },
		{ "`--append`", config->append },
		{ "`--init`", config->init && !old->init },
		{ "`--cloud-init`", config->cloud_init },
		{ "`--disk`", config->disks },
		{ "`--volume`", config->volumes },
		{ "`--ip`", config->ip && strcmp(config->ip, old->ip ?: "") != 0 },
		{ "`--gateway`",
		  config->gateway && strcmp(config->gateway, old->gateway ?: "") != 0 },
		{ "whether it has a `--tap`",
		  old->tap ? config_wants_gateway(config) : config->tap != NULL },
	};

	FOR_EACH (option, options)
		if (option->differs)
			return refuse(option->name, err);
	return 0;
}

/* A clone inherits the machine, but no access to the outside, as a snapshot may be a stranger's. */
static int take_machine(const struct checkpoint *saved, struct vmm_config *config,
			struct error *err)
{
	static const char *const nothing[] = { POLICY_NONE, NULL };
	const struct vmm_config *old = &saved->record.config;

	if (config->image || config->entrypoint)
		return fail_as(err, VMM_ERROR_INVALID,
			       "`--from` cannot go with `--image` or `--entrypoint`");
	if (config->rootfs && !old->rootfs)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the snapshot's root is the image %s, so `--rootfs` does not apply",
			       old->image);
	if (config->read_only && !old->read_only)
		return fail_as(err, VMM_ERROR_INVALID,
			       "`--read-only` cannot be added to a snapshot");
	if (config->disk_bytes && config->disk_bytes < saved->disk_bytes)
		return fail_as(err, VMM_ERROR_INVALID,
			       "`--disk-size` can only grow, and the snapshot has %luM",
			       align_up(saved->disk_bytes, MIB) / MIB);
	if (!saved->disk_only && check_booted_guest(saved, config, err) < 0)
		return -1;
	config->image = old->image;
	config->rootfs = config->rootfs ?: old->rootfs;
	config->read_only = old->read_only;
	config->init = config->init || config->cloud_init || old->init;
	config->kernel = config->kernel ?: old->kernel;
	config->initrd = config->initrd ?: old->initrd;
	config->append = config->append ?: old->append;
	config->boot = config->boot ?: old->boot;
	config->cpus = config->cpus ?: saved->cpus;
	config->memory_bytes = config->memory_bytes ?: saved->memory_bytes;
	config->disk_bytes = config->disk_bytes ?: saved->disk_bytes;
	if (saved->disk_only)
		return 0;
	config->disks = old->disks;
	config->volumes = old->volumes;
	if (config->tap) {
		config->ip = old->ip;
		config->gateway = old->gateway;
	}
	/* A guest that had a gateway gets a closed one, which refuses and logs its connections. */
	if (config_wants_gateway(old) && !config_wants_gateway(config))
		config->allow = nothing;
	return 0;
}

static bool has_value(const char *const *environment, const char *name)
{
	FOR_EACH_TEXT (variable, environment)
		if (text_after(text_after(*variable, name) ?: "", "="))
			return true;
	return false;
}

/* An export of a disk alone has kept only the names of some variables. They must be given again. */
static int take_variables(const char *const *old, struct vmm_command *command, struct error *err)
{
	AUTO_FREE const char **whole = text_list_join(old, NULL);
	char missing[512] = "";
	size_t count = 0;

	if (!whole)
		return fail(err, "out of memory");
	FOR_EACH_TEXT (variable, old) {
		if (strchr(*variable, '='))
			whole[count++] = *variable;
		else if (!has_value(command->environment, *variable))
			text_append(missing, sizeof(missing), "%s%s", missing[0] ? ", " : "",
				    *variable);
	}
	whole[count] = NULL;
	if (missing[0])
		return fail_as(err, VMM_ERROR_INVALID,
			       "the snapshot was exported without the values of %s; "
			       "give each in `--env` as NAME=VALUE, or as NAME= for an empty one",
			       missing);
	command->environment = text_list_join(whole, command->environment);
	return command->environment ? 0 : fail(err, "out of memory");
}

static int take_defaults(const struct vmm_command *old, struct vmm_command *command,
			 struct error *err)
{
	command->directory = command->directory ?: old->directory;
	command->user = command->user ?: old->user;
	return take_variables(old->environment, command, err);
}

/* A spare that is being claimed has its top layer and its machine id already. */
static int add_layers(struct record draft, const struct record *parent, const struct record *spare,
		      struct record *record, struct error *err)
{
	char top[CHAIN_FILE_BYTES], machine_id[33] = "";

	chain_name_file(top);
	for (int i = 0; i < 4; i++)
		text_append(machine_id, sizeof(machine_id), "%08x", arc4random());
	draft.top = spare ? spare->top : top;
	draft.machine_id = spare ? spare->machine_id : machine_id;
	draft.frozen = draft.origin = parent->frozen;
	draft.memory = parent->memory;
	return record_copy(record, &draft, err);
}

static int draft_clone(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		       struct error *err)
{
	const struct record *parent = &origin->saved.record;
	const struct image image = { .digest = parent->image_digest, .disk = parent->image_disk };
	AUTO_FREE_RECORD struct record draft = { 0 };

	if (spec->purpose == PURPOSE_RUN && !spec->command.arguments)
		return fail_as(err, VMM_ERROR_INVALID,
			       "a run from a snapshot needs a command; name one `after --`");
	if (take_defaults(&parent->command, &spec->command, err) < 0)
		return -1;
	if (spec->purpose == PURPOSE_FORK)
		spec->command.output_bytes =
			spec->command.output_bytes ?: parent->command.output_bytes;
	if (spec->purpose == PURPOSE_FORK ? settings_inherit(parent, spec, &draft, err) < 0
					  : take_machine(&origin->saved, &spec->config, err) < 0 ||
						    settings_draft(spec, &image, &draft, err) < 0)
		return -1;
	return add_layers(draft, parent, spec->spare, record, err);
}

static int draft_incoming_migration(const struct checkpoint *saved, struct record *record,
				    struct error *err)
{
	struct record draft = saved->record;

	draft.is_persistent = draft.is_spare = false;
	draft.state = VMM_STATE_STARTING;
	draft.cgroup = draft.vsock_file = draft.moved_to = draft.reason = NULL;
	return record_copy(record, &draft, err);
}

int clone_draft(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		struct error *err)
{
	*origin = (struct origin){ .lock = image_lock_store(LOCK_SH, err), .directory = -1 };
	if (origin->lock < 0)
		return -1;
	if (spec->checkpoint_directory < 0) {
		origin->directory = snapshot_load(spec->config.from, &origin->saved, err);
		return origin->directory < 0 ? -1 : draft_clone(origin, spec, record, err);
	}
	origin->directory = fd_take(&spec->checkpoint_directory);
	if (checkpoint_load(origin->directory, &origin->saved, spec->purpose == PURPOSE_FORK, err) <
	    0)
		return fail_within(err, "the checkpoint ");
	return spec->purpose == PURPOSE_FORK
		       ? draft_clone(origin, spec, record, err)
		       : draft_incoming_migration(&origin->saved, record, err);
}
