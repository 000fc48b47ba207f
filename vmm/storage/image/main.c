/*
 * vmm-image: makes one image. It reads what the user has written and talks to registries, but
 * leaves the parsing of the image itself to the jailed vmm-convert.
 */
#include <string.h>

#include "build.h"
#include "clock.h"
#include "confine.h"
#include "fd.h"
#include "helper.h"
#include "image_store.h"
#include "import.h"
#include "pull.h"
#include "reply.h"

static bool is_up_to_date(const char *name, const struct vmm_image_options *options,
			  const char *definition)
{
	AUTO_FREE_IMAGE struct image image = { 0 };
	struct error ignored;
	AUTO_CLOSE int store = home_open(HOME_IMAGES, &ignored);

	/* A date in the future cannot be trusted, and wraps around to count as very old. */
	return store >= 0 && image_read(store, name, &image, &ignored) == 0 &&
	       clock_wall_ms() - image.created_at_ms < options->if_older_than_ms &&
	       strcmp(image.definition ?: "", definition ?: "") == 0;
}

static int import(const struct image_import_request *request, struct error *err)
{
	confine(CONFINE_PARENT);
	return is_up_to_date(request->name, &request->options, NULL) ? 0
								     : import_source(request, err);
}

static int pull(const struct image_pull_request *request, struct error *err)
{
	return is_up_to_date(request->name, &request->options, NULL)
		       ? 0
		       : pull_image(request->name, &request->options, err);
}

static int build(struct image_build_request *request, struct error *err)
{
	struct definition definition = { 0 };

	if (definition_read(fd_take(&request->fds.definition), request->path, &definition, err) < 0)
		return -1;
	return is_up_to_date(request->name, &request->options, definition.text)
		       ? 0
		       : build_image(request, &definition, err);
}

static int handle(struct request request, struct error *err)
{
	if (request.type == &image_import_request_type)
		return import(request.body, err);
	if (request.type == &image_pull_request_type)
		return pull(request.body, err);
	return build(request.body, err);
}

int main(void)
{
	struct request request = helper_begin(image_request_types);
	struct error err;

	vmm_set_names(NULL); /* Our caller chooses the names in the messages that we pass on. */
	helper_follow_caller(image_store_remove_drafts);
	int result = handle(request, &err);
	image_store_remove_drafts();
	reply_result(HELPER_CLIENT_FD, result, &err);
	return EXIT_SUCCESS;
}
