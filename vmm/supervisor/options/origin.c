#include "origin.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"

#define DEFAULT_FREE_BYTES (8 * GIB)

/* An entry point that is given replaces the image's arguments too. An init replaces both. */
static int choose_arguments(const struct image_settings *image, struct sandbox_spec *spec,
			    struct error *err)
{
	const struct vmm_config *config = &spec->config;
	const char *const *given = spec->command.arguments;
	const char *const own[] = { config->entrypoint && config->entrypoint[0] ? config->entrypoint
										: NULL,
				    NULL };
	bool is_replaced = config->entrypoint || config->init;
	const char **words = text_list_join(is_replaced ? own : image->entrypoint,
					    given || is_replaced ? given : image->arguments);

	if (!words)
		return fail(err, "out of memory");
	spec->command.arguments = words[0] ? words : NULL;
	return 0;
}

static int take_command_defaults(const struct image_settings *image, struct vmm_command *command,
				 struct error *err)
{
	command->directory = command->directory ?: image->directory;
	command->user = command->user ?: image->user;
	command->environment = text_list_join(image->environment, command->environment);
	return command->environment ? 0 : fail(err, "out of memory");
}

/* An image's disk has almost no free space, since a disk can only grow. So it grows by default. */
static int choose_disk_size(const struct image *image, struct vmm_config *config, struct error *err)
{
	AUTO_CLOSE int disk = image_open_disk(image->disk, err);

	if (disk >= 0 && !config->disk_bytes && !config->read_only)
		config->disk_bytes = (uint64_t)lseek(disk, 0, SEEK_END) + DEFAULT_FREE_BYTES;
	return disk < 0 ? -1 : 0;
}

/*
 * If the user names a kernel "full" or "stripped" and such a file exists, that file is meant. An
 * image or its definition can only choose one of our kernels.
 */
static const char *choose_kernel(const struct sandbox_spec *spec,
				 const struct image_settings *image)
{
	const char *given = spec->config.kernel;
	struct stat status;

	if (!image_names_kernel(given) || spec->purpose == PURPOSE_BUILD ||
	    stat(given, &status) < 0 || !S_ISREG(status.st_mode))
		return given ?: image->kernel;
	return strcmp(given, KERNEL_FULL) == 0 ? "./" KERNEL_FULL : "./" KERNEL_STRIPPED;
}

int origin_apply(struct origin *origin, struct sandbox_spec *spec, struct error *err)
{
	const struct image_settings *image = &origin->image.settings;
	struct vmm_config *config = &spec->config;
	bool is_run = spec->purpose == PURPOSE_RUN;

	*origin = (struct origin){ .lock = -1, .directory = -1 };
	if (config->image && config->rootfs)
		return fail_as(err, VMM_ERROR_INVALID,
			       "give either `--image` or `--rootfs`, not both");
	if (config->image && ((origin->lock = image_lock_store(LOCK_SH, err)) < 0 ||
			      image_read(origin->lock, config->image, &origin->image, err) < 0 ||
			      choose_disk_size(&origin->image, config, err) < 0))
		return -1;
	config->kernel = choose_kernel(spec, image);
	config->init = (config->init || config->cloud_init || image->init) &&
		       spec->purpose != PURPOSE_BUILD;
	if (is_run && choose_arguments(image, spec, err) < 0)
		return -1;
	return config->image && (!is_run || spec->command.arguments)
		       ? take_command_defaults(image, &spec->command, err)
		       : 0;
}

void origin_free(struct origin *origin)
{
	image_free(&origin->image);
	checkpoint_free(&origin->saved);
}
