#include "settings.h"

#include <string.h>
#include <sys/stat.h>

#include "clock.h"
#include "kernel_cache.h"
#include "layer.h"
#include "network_options.h"
#include "paths.h"
#include "plan.h"
#include "sinks.h"
#include "task_spec.h"
#include "text.h"
#include "wire.h"

#define CLOUD_INIT_TIMEOUT_MS (MS_PER_S * 60 * 15)
#define MAX_LABELS 256
#define MAX_LABEL_BYTES (4 * KIB)

static int apply_bounds(const struct option_spec *option, uint64_t *value, struct error *err)
{
	/* A limit that has no default is stored as 0 when there is none. */
	if (!*value || (*value == VMM_UNLIMITED && !option->default_value))
		*value = option->default_value;
	else if (*value < option->least)
		return fail(err, "`--%s` is too small; the least is %lu", option->name,
			    option->least);
	else if (option->most && *value > option->most)
		return fail(err, "`--%s` is too large; for no limit, give `none`", option->name);
	return 0;
}

static int check_numbers(struct vmm_config *config, struct error *err)
{
	FOR_EACH_OPTION_IN (option, config_options)
		if (option->least &&
		    apply_bounds(option, &option_value(option, config)->number, err) < 0)
			return -1;
	/* Such a quota would limit nothing. The user probably gave 50 and meant 50%. */
	if (config->cpu_quota_percent > (config->cpus + 1) * 100)
		return fail(
			err,
			"`--cpu-quota` is more than %lu vCPUs and their I/O can use; for a part "
			"of a CPU, give it as 0.5 or 50%%",
			config->cpus);
	if (config->disk_bytes > LAYER_MAX_GROWTH)
		return fail(err, "`--disk-size` is too large; the limit is %luG",
			    LAYER_MAX_GROWTH / GIB);
	if (config->read_only && config->disk_bytes)
		return fail(err, "`--disk-size` cannot grow a root that is `--read-only`");
	if (config->idle_ms && (config->vsock || config->tap))
		return fail(err,
			    "`--idle` cannot go with `--vsock` or `--tap`, on which no call would "
			    "wake the sandbox");
	return plan_check_size(config, err);
}

static size_t key_size(const char *label)
{
	return strcspn(label, "=");
}

/* A label takes the place of one that has its key. MERGED has room for MAX_LABELS and a NULL. */
static int merge_labels(const char **merged, const char *const *labels, struct error *err)
{
	FOR_EACH_TEXT (label, labels) {
		size_t size = key_size(*label), i = 0;

		if (!size)
			return fail(err, "the label '%s' is not KEY=VALUE", *label);
		if (strlen(*label) > MAX_LABEL_BYTES)
			return fail(err, "a label is too long; the limit is %lu bytes",
				    MAX_LABEL_BYTES);
		while (merged[i] &&
		       (key_size(merged[i]) != size || strncmp(merged[i], *label, size) != 0))
			i++;
		if (i == MAX_LABELS)
			return fail(err, "too many labels: the limit is %d", MAX_LABELS);
		merged[i] = *label;
	}
	return 0;
}

/* cloud-init would silently ignore a file that starts with anything else. */
static int check_cloud_config(const struct vmm_config *config, struct error *err)
{
	const char *text = config->cloud_init + strspn(config->cloud_init, " \t\r\n");

	if (!text_after(text, "#cloud-config") && !text_after(text, "## template: jinja"))
		return fail(err,
			    "the file for `--cloud-init` must start with the line #cloud-config");
	if (strlen(config->cloud_init) > WIRE_USER_DATA_MAX_BYTES)
		return fail(err, "the file for `--cloud-init` is too large; the limit is %luM",
			    WIRE_USER_DATA_MAX_BYTES / MIB);
	return config->read_only
		       ? fail(err, "`--cloud-init` cannot set up a root that is `--read-only`")
		       : 0;
}

static int check_purpose(const struct sandbox_spec *spec, struct error *err)
{
	const struct vmm_config *config = &spec->config;
	const struct vmm_command *command = &spec->command;
	bool is_persistent = spec->purpose != PURPOSE_RUN,
	     has_disk = config->rootfs || config->image;

	if (config->boot && strcmp(config->boot, BOOT_CACHED) != 0 &&
	    strcmp(config->boot, BOOT_FULL) != 0)
		return fail(err, "`--boot` is " BOOT_CACHED " or " BOOT_FULL ", not '%s'",
			    config->boot);
	if (!has_disk && !config->initrd)
		return fail(err, "there is nothing to boot; name a root with `--image` NAME or "
				 "`--rootfs` FILE");
	if (!has_disk && (is_persistent || config->read_only || config->disk_bytes))
		return fail(err, "%s needs a disk; name one with `--image` NAME or `--rootfs` FILE",
			    is_persistent	? "a persistent sandbox"
			    : config->read_only ? "`--read-only`"
						: "`--disk-size`");
	if (config->evidence && (is_persistent || !has_disk))
		return fail(err, "`--evidence` is for a run with a disk; for a persistent sandbox, "
				 "use `vmm diff`, "
				 "`vmm audit show` and `vmm report`");
	if (!is_persistent && config->idle_ms)
		return fail(err, "`--idle` is for a persistent sandbox; see `vmm create`");
	if (config->cloud_init && check_cloud_config(config, err) < 0)
		return -1;
	if (is_persistent && (command->arguments || config->entrypoint || config->copy_out))
		return fail(err, "a sandbox is created with no command and no `--copy-out`; use "
				 "`vmm exec` and `vmm cp`");
	if (is_persistent || command->arguments)
		return task_spec_check_environment(command->environment, err);
	if (command->environment || command->directory || command->user)
		return fail(
			err,
			"`--env`, `--workdir` and `--user` are for a command; name one `after --`");
	if (config->pids || config->copy_in || config->copy_out || command->output_bytes)
		return fail(
			err,
			"`--pids`, `--max-output`, `--copy-in` and `--copy-out` are for a command; "
			"name one `after --`");
	return 0;
}

void settings_make_paths_absolute(struct record *record)
{
	static struct paths paths; /* A supervisor has only one run. */

	paths_make_files_absolute(&paths, &record->config);
}

static int normalize_sinks(struct vmm_config *config, const char *sinks[SINKS_MAX + 1],
			   struct paths *paths, struct error *err)
{
	for (size_t i = 0; config->audit_sinks && config->audit_sinks[i]; i++) {
		if (i == SINKS_MAX)
			return fail(err, "too many audit sinks: the limit is %d", SINKS_MAX);
		char *url = sinks_spell_out(config->audit_sinks[i], err);
		if (!url)
			return -1;
		if (!(sinks[i] = paths_keep(paths, url)))
			return fail(err, "out of memory");
	}
	config->audit_sinks = sinks;
	return 0;
}

uint64_t settings_expiry(uint64_t ttl_ms)
{
	return ttl_ms ? clock_wall_ms() + ttl_ms : 0;
}

static void reset(struct record *record, char id[HOME_ID_LENGTH + 1])
{
	*record = (struct record){ .format = RECORD_FORMAT,
				   .id = id,
				   .created_at_ms = clock_wall_ms(),
				   .image_digest = record->image_digest,
				   .image_disk = record->image_disk,
				   .config = record->config,
				   .command = record->command };
	home_new_id(id);
}

static int as_invalid(struct error *err)
{
	err->code = VMM_ERROR_INVALID;
	return -1;
}

int settings_draft(const struct sandbox_spec *spec, const struct image *image,
		   struct record *record, struct error *err)
{
	AUTO_FREE_PATHS struct paths paths = { 0 };
	AUTO_FREE const char **disks = text_list_join(spec->config.disks, NULL);
	__attribute__((cleanup(options_free))) struct option_lists lists = { 0 };
	const char *labels[MAX_LABELS + 1] = { 0 }, *sinks[SINKS_MAX + 1] = { 0 };
	char id[HOME_ID_LENGTH + 1], name[HOME_NAME_MAX + 1];
	struct record draft = { .image_digest = image->digest,
				.image_disk = image->disk,
				.config = spec->config,
				.command = spec->command };
	struct vmm_config *config = &draft.config;

	if (!disks)
		return fail(err, "out of memory");
	reset(&draft, id);
	draft.is_spare = spec->purpose == PURPOSE_SPARE;
	snprintf(name, sizeof(name), "%s-%08x", spec->purpose == PURPOSE_RUN ? "run" : "box",
		 arc4random());
	config->name = config->name ?: name;
	config->labels = labels;
	config->allow = config->deny = config->secrets = NULL;
	if (config->cloud_init && !config->boot_timeout_ms)
		config->boot_timeout_ms = CLOUD_INIT_TIMEOUT_MS;
	if (home_check_name("sandbox", config->name, err) < 0 || check_purpose(spec, err) < 0 ||
	    check_numbers(config, err) < 0 || normalize_sinks(config, sinks, &paths, err) < 0 ||
	    merge_labels(labels, spec->config.labels, err) < 0 ||
	    options_merge(config, &spec->config, &lists, err) < 0)
		return as_invalid(err);
	/*
	 * A path that cannot be resolved is kept, so that the error for opening it names it as
	 * typed.
	 */
	if (spec->purpose != PURPOSE_RUN) {
		config->disks = disks;
		paths_make_files_absolute(&paths, config);
		paths_make_absolute(&paths, &config->vsock);
	} else {
		draft.expires_at_ms = settings_expiry(config->ttl_ms);
	}
	return record_copy(record, &draft, err);
}

/* A disk cannot shrink, because its file system may already fill the old size. */
static int check_growth(const struct vmm_config *old, uint64_t size, struct error *err)
{
	struct stat image = { 0 };

	if (old->rootfs)
		stat(old->rootfs, &image);
	uint64_t least = old->disk_bytes ?: (uint64_t)image.st_size;
	if (size < least || size == VMM_UNLIMITED)
		return fail(err, "`--disk-size` can only grow, and is %luM now",
			    align_up(least, MIB) / MIB);
	return 0;
}

static int change(struct vmm_config *config, struct vmm_config changes, struct error *err)
{
	if (changes.disk_bytes && check_growth(config, changes.disk_bytes, err) < 0)
		return -1;
	if (changes.rootfs && !config->rootfs)
		return fail(err, "its root is the image %s, so `--rootfs` does not apply",
			    config->image);
	config->rootfs = changes.rootfs ?: config->rootfs;
	/* The caller merges these with the old values. Any other option replaces its old value. */
	changes.name = changes.rootfs = changes.network = NULL;
	changes.labels = changes.allow = changes.deny = changes.secrets = changes.publish = NULL;
	FOR_EACH_OPTION_IN (option, config_options)
		if (option_value(option, &changes)->number && !(option->uses & FOR_UPDATE))
			return fail(err, "`--%s` cannot be changed; create a new sandbox for that",
				    option->name);
	config_copy(config, &changes, FOR_UPDATE);
	return check_numbers(config, err);
}

int settings_update(const struct record *old, const struct vmm_config *changes,
		    struct record *record, struct error *err)
{
	__attribute__((cleanup(options_free))) struct option_lists lists = { 0 };
	const char *labels[MAX_LABELS + 1] = { 0 };
	struct record draft = *old;

	draft.config.labels = labels;
	if (change(&draft.config, *changes, err) < 0 ||
	    merge_labels(labels, old->config.labels, err) < 0 ||
	    merge_labels(labels, changes->labels, err) < 0 ||
	    options_merge(&draft.config, changes, &lists, err) < 0)
		return as_invalid(err);
	if (changes->ttl_ms)
		draft.expires_at_ms = settings_expiry(draft.config.ttl_ms);
	return record_copy(record, &draft, err);
}

int settings_inherit(const struct record *parent, const struct sandbox_spec *spec,
		     struct record *record, struct error *err)
{
	const struct vmm_config *changes = &spec->config;
	struct record draft = *parent;
	char id[HOME_ID_LENGTH + 1];

	reset(&draft, id);
	draft.config.name = changes->name;
	draft.config.publish = draft.config.copy_in = NULL;
	draft.config.vsock = draft.config.from = draft.config.pool = NULL;
	draft.command = spec->command;
	if (changes->cpus || changes->memory_bytes || changes->disk_bytes)
		return fail_as(err, VMM_ERROR_INVALID,
			       "a fork has the CPUs, memory and disk of its parent");
	if (home_check_name("sandbox", changes->name, err) < 0 ||
	    task_spec_check_environment(draft.command.environment, err) < 0)
		return -1;
	return settings_update(&draft, changes, record, err);
}
