/* The calls on images. vmm-image imports, pulls and builds them, and the rest is done here. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "image_protocol.h"
#include "image_use.h"
#include "rpc.h"
#include "text.h"

static void pass_on(const struct vmm_image_options *options, const struct reply *reply)
{
	if (reply->kind == REPLY_OUTPUT && options->output)
		options->output(options->context, reply->text);
	if (reply->kind == REPLY_PROGRESS && options->progress) {
		char *activity;
		uint64_t total = strtoull(reply->text, &activity, 10);

		options->progress(options->context, activity + 1, reply->value, total);
	}
}

static int ask(struct request request, const struct vmm_image_options *options, struct error *err)
{
	AUTO_CLOSE_RPC struct rpc rpc;

	rpc_init(&rpc, (struct api_listener){ options->warn, options->context });
	if (rpc_spawn(&rpc, HELPER_IMAGE, request, err) < 0)
		return -1;
	do {
		if (rpc_receive(&rpc, err) < 0)
			return -1;
		pass_on(options, &rpc.reply);
	} while (rpc.reply.kind != REPLY_EXIT);
	return 0;
}

static int take_options(const char *name, const struct vmm_image_options *given,
			struct vmm_image_options *ours, struct error *err)
{
	struct reference reference;

	if (given && api_take(ours, sizeof(*ours), given, err) < 0)
		return -1;
	return reference_parse(name, &reference, err);
}

/* The helper cannot open it, since a path such as /dev/fd/63 means something only to the caller. */
static int open_source(const char *path, struct error *err)
{
	int fd = strcmp(path ?: "", "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(path ?: "", O_RDONLY | O_NOCTTY | O_CLOEXEC);

	if (fd < 0) {
		error_set(err, errno, "cannot read %s", path ?: "");
		err->code = VMM_ERROR_INVALID;
	}
	return fd;
}

/* Cuts PATH at the first colon that follows the name of a file, and returns the rest or NULL. */
static const char *take_tag(char *path)
{
	if (access(path, F_OK) == 0)
		return NULL;
	for (char *colon = path; (colon = strchr(colon, ':')); *colon++ = ':') {
		*colon = '\0';
		if (strcmp(path, "-") == 0 || access(path, F_OK) == 0)
			return colon + 1;
	}
	return NULL;
}

int vmm_image_import(const char *source, const char *name, const struct vmm_image_options *options,
		     struct vmm_error *error)
{
	AUTO_FREE char *path = strdup(source ?: "");
	struct image_import_request request = { name, .path = path,
						.tag = path ? take_tag(path) : NULL };
	struct error err;

	if (take_options(name, options, &request.options, &err) < 0)
		return api_result(-1, &err, error);
	AUTO_CLOSE int file = request.fds.source = open_source(path, &err);
	return api_result(
		file < 0 ? -1
			 : ask(REQUEST_OF(image_import_request, &request), &request.options, &err),
		&err, error);
}

int vmm_image_build(const char *definition, const char *name,
		    const struct vmm_image_options *options, struct vmm_error *error)
{
	struct image_build_request request = { name, .path = definition };
	struct error err;

	if (take_options(name, options, &request.options, &err) < 0 ||
	    (request.options.machine &&
	     api_take(&request.config, sizeof(request.config), request.options.machine, &err) < 0))
		return api_result(-1, &err, error);
	request.config.image = NULL;
	AUTO_CLOSE int file = request.fds.definition = open_source(definition, &err);
	return api_result(
		file < 0 ? -1
			 : ask(REQUEST_OF(image_build_request, &request), &request.options, &err),
		&err, error);
}

int vmm_image_pull(const char *name, const struct vmm_image_options *options,
		   struct vmm_error *error)
{
	struct image_pull_request request = { .name = name };
	struct error err;

	if (take_options(name, options, &request.options, &err) < 0)
		return api_result(-1, &err, error);
	return api_result(ask(REQUEST_OF(image_pull_request, &request), &request.options, &err),
			  &err, error);
}

int images_provide(const struct vmm_config *config, struct error *err)
{
	const struct vmm_image_options options = { .jail = config->jail,
						   .warn = config->warn,
						   .progress = config->progress,
						   .context = config->warn_context };
	char file[NAME_MAX + 1];

	/* If both are given, the supervisor reports that mistake. */
	if (!config->image || config->rootfs)
		return 0;
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);
	if (store < 0 || image_name_file(config->image, file, err) < 0)
		return -1;
	if (faccessat(store, file, F_OK, 0) == 0)
		return 0;
	if (access(config->image, F_OK) == 0 && strchr(config->image, '.') &&
	    !strchr(config->image, ':'))
		return fail_as(
			err, VMM_ERROR_NOT_FOUND,
			"%s is a file, and not an image; see `vmm image import`, and `--rootfs`",
			config->image);
	return ask(REQUEST(image_pull_request, config->image, options), &options, err) < 0
		       ? fail_within(err, "there is no image %s here, and vmm ", config->image)
		       : 0;
}

int vmm_image_remove(const char *name, struct vmm_error *error)
{
	struct error err;

	return api_result(image_remove(name, &err), &err, error);
}

struct listing {
	vmm_image_fn *found;
	void *context;
	struct image_usage usage;
};

static int show(const struct listing *listing, const struct image *image, struct error *err)
{
	const struct image_settings *settings = &image->settings;
	AUTO_FREE const char **users =
		image_users(&listing->usage, image->name, image->digest, err);
	AUTO_CLOSE int disk = users ? image_open_disk(image->disk, err) : -1;
	struct stat status;

	if (disk < 0 || fstat(disk, &status) < 0)
		return -1;
	listing->found(listing->context,
		       &(struct vmm_image_info){
			       .size = sizeof(struct vmm_image_info),
			       .name = image->name,
			       .digest = image->digest,
			       .source = image->source,
			       .manifest_digest = image->manifest,
			       .definition = image->definition,
			       .base = image->base,
			       .base_digest = image->base_digest,
			       .created_at_ms = image->created_at_ms,
			       .size_bytes = (uint64_t)status.st_size,
			       .used_bytes = (uint64_t)status.st_blocks * DEV_BSIZE,
			       .entrypoint = settings->entrypoint,
			       .arguments = settings->arguments,
			       .environment = settings->environment,
			       .directory = settings->directory,
			       .user = settings->user,
			       .kernel = settings->kernel,
			       .init = settings->init,
			       .sandboxes = users,
		       });
	return 0;
}

static int list_one(void *context, int store, const char *file, struct error *err)
{
	const struct listing *listing = context;
	AUTO_FREE_IMAGE struct image image = { 0 };
	char name[NAME_MAX + 1], ignored[NAME_MAX + 1];
	struct vmm_error problem;

	snprintf(name, sizeof(name), "%s", file);
	for (char *plus = name; (plus = strchr(plus, '+'));)
		*plus = '/';
	if (!text_cut_suffix(name, IMAGE_SUFFIX) || image_name_file(name, ignored, err) < 0 ||
	    (image_read_file(store, file, &image, err) == 0 && show(listing, &image, err) == 0) ||
	    faccessat(store, file, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	api_result(-1, err, &problem);
	listing->found(listing->context,
		       &(struct vmm_image_info){ .size = sizeof(struct vmm_image_info),
						 .name = name,
						 .problem = problem.message });
	return 0;
}

static int list(struct listing *listing, const char *name, struct error *err)
{
	AUTO_FREE_IMAGE struct image image = { 0 };

	if (image_find_usage(&listing->usage, err) < 0)
		return -1;
	if (!name)
		return home_walk(HOME_IMAGES, list_one, listing, err);
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);
	return store < 0 || image_read(store, name, &image, err) < 0 ? -1
								     : show(listing, &image, err);
}

int vmm_image_list(const char *name, vmm_image_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { found, context, { 0 } };
	struct error err;
	int result = list(&listing, name, &err);

	free(listing.usage.items);
	return api_result(result, &err, error);
}
