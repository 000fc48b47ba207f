/*
 * A build runs its steps in a sandbox that lasts only as long as this process. The converter then
 * copies the files from that sandbox's disk to a new one, which leaves out all that was deleted.
 */
#include "build.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "confine.h"
#include "conversion.h"
#include "environment.h"
#include "fd.h"
#include "image_store.h"
#include "inherit.h"
#include "progress.h"
#include "pull.h"
#include "reply.h"
#include "rpc.h"
#include "steps.h"
#include "text.h"
#include "tree.h"

#define DEFAULT_MEMORY_BYTES GIB
#define GRACE_MS 2000 /* for programs that the steps have left running */

struct build {
	const struct image_build_request *request;
	const struct definition *definition;
	struct image base;
	struct image_settings settings;
	struct rpc rpc;
	struct step_context context;
	char name[HOME_NAME_MAX + 1], directory[PATH_MAX];
	struct conversion conversion;
};

static void warn(void *context, const char *message)
{
	(void)context;
	reply_text(HELPER_CLIENT_FD, REPLY_WARNING, 0, "%s", message);
}

static int find_base(struct build *build, struct error *err)
{
	const struct vmm_image_options *options = &build->request->options;
	const char *name = build->definition->base;
	AUTO_CLOSE int store = home_open(HOME_IMAGES, err);

	if (store < 0)
		return -1;
	if (!options->pull_base && image_read(store, name, &build->base, err) == 0)
		return 0;
	if (!options->pull_base && err->code != VMM_ERROR_NOT_FOUND)
		return -1;
	return pull_image(name, options, err) < 0 ? -1 : image_read(store, name, &build->base, err);
}

static int boot(struct build *build, struct error *err)
{
	struct create_request request = { .is_for_build = true,
					  .config = build->request->config,
					  .command = { .environment = build->settings.environment,
						       .directory = build->settings.directory,
						       .user = "0" } };
	struct environment lent;
	struct vmm_error error;

	request.config.host_environment =
		environment_select(&request.config, request.config.host_environment, &lent);
	snprintf(build->name, sizeof(build->name), "build-%08x", arc4random());
	request.config.name = build->name;
	request.config.image = build->definition->base;
	request.config.jail |= build->request->options.jail;
	request.config.memory_bytes = request.config.memory_bytes ?: DEFAULT_MEMORY_BYTES;
	request.config.kernel = request.config.kernel ?: build->settings.kernel;
	progress_report("booting", 0, 0);
	if (rpc_spawn(&build->rpc, HELPER_SUPERVISOR, REQUEST_OF(create_request, &request), err) <
	    0)
		return -1;
	do
		if (rpc_receive(&build->rpc, err) < 0)
			return -1;
	while (build->rpc.reply.kind != REPLY_STARTED);
	if (vmm_open(build->name, warn, NULL, &build->context.sandbox, &error) == 0)
		return 0;
	/* If the sandbox has gone already, its supervisor's last reply says why. */
	return error.code == VMM_ERROR_NOT_FOUND || error.code == VMM_ERROR_STATE
		       ? rpc_finish(&build->rpc, err)
		       : api_fail(err, &error);
}

/* The disks are opened now, since the sandbox is removed as soon as it has stopped. */
static int open_disks(struct build *build, struct error *err)
{
	struct conversion *conversion = &build->conversion;
	struct record record;

	if (home_find(build->directory, err) < 0)
		return -1;
	text_append(build->directory, sizeof(build->directory), "/" HOME_SANDBOXES "/%s",
		    build->name);
	AUTO_CLOSE int directory = tree_open(AT_FDCWD, build->directory);
	conversion->layer = openat(directory, RECORD_LAYER, O_RDONLY | O_CLOEXEC);
	if (conversion->layer < 0)
		return fail_errno(err, "cannot open the disk of the build's sandbox");
	record_load(directory, build->name, &record);
	if (strcmp(record.image_digest ?: "", build->base.digest) != 0)
		return fail_as(err, VMM_ERROR_STATE,
			       "the base %s has just been replaced; build again", build->base.name);
	conversion->params.layer_bytes = record.config.disk_bytes;
	conversion->source = image_open_disk(build->base.disk, err);
	return conversion->source;
}

static void note_warning(void *context, const char *message)
{
	error_set(context, 0, "the build's sandbox did not stop cleanly: %s", message);
}

/* vmm_start() only waits for the boot here, which is needed if the definition has no steps. */
static int shut_down(struct build *build, struct error *err)
{
	struct vmm_sandbox sandbox = *build->context.sandbox;
	struct vmm_error error;

	progress_report("shutting down", 0, 0);
	if (vmm_start(&sandbox, &error) < 0)
		return api_fail(err, &error);
	err->text[0] = '\0';
	sandbox.listener = (struct api_listener){ note_warning, err };
	if (vmm_stop(&sandbox, GRACE_MS, &error) < 0)
		return api_fail(err, &error);
	return err->text[0] ? -1 : 0;
}

static int work(struct build *build, struct error *err)
{
	const struct image_build_request *request = build->request;
	uint64_t timeout_ms = request->options.timeout_ms;

	build->context = (struct step_context){
		.directory = build->directory,
		.deadline_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER,
		.has_network = request->config.tap || config_wants_gateway(&request->config),
	};
	if (boot(build, err) < 0 || open_disks(build, err) < 0 ||
	    steps_run(&build->context, build->definition, err) < 0)
		return -1;
	return shut_down(build, err);
}

/* Returns once the supervisor has removed the sandbox. */
static void remove_sandbox(struct rpc *rpc)
{
	struct error ignored;

	shutdown(rpc->helper.socket, SHUT_WR);
	while (rpc_receive(rpc, &ignored) == 0)
		continue;
	rpc_close(rpc);
}

int build_image(const struct image_build_request *request, const struct definition *definition,
		struct error *err)
{
	static struct build build;

	build.request = request;
	build.definition = definition;
	rpc_init(&build.rpc, (struct api_listener){ warn, NULL });
	if (conversion_prepare(&build.conversion, INPUT_FILE, &request->options, err) < 0 ||
	    find_base(&build, err) < 0 ||
	    inherit_settings(definition, &build.base.settings, &build.settings, err) < 0)
		return -1;
	confine(CONFINE_PARENT);
	int result = work(&build, err);
	remove_sandbox(&build.rpc);
	if (result < 0)
		return -1;
	if (conversion_run(&build.conversion, err) < 0)
		return fail_within(err, "cannot store what was built: ");
	AUTO_FREE char *path = tree_anchor(definition->path);
	return image_store_add((struct image){ .name = request->name,
					       .source = path ?: definition->path,
					       .definition = definition->text,
					       .base = definition->base,
					       .base_digest = build.base.digest,
					       .settings = build.settings },
			       build.conversion.disk, err);
}
