/*
 * vmm-image: makes one image. It reads what the user has written and talks to registries, and
 * leaves all that an image itself holds to the jailed vmm-convert.
 */
#include <string.h>

#include "build.h"
#include "clock.h"
#include "fd.h"
#include "helper.h"
#include "import.h"
#include "pull.h"
#include "reply.h"
#include "shelf.h"

static bool is_young(const struct request *request, const char *definition)
{
	AUTO_FREE_IMAGE struct image image = { 0 };
	struct error ignored;
	AUTO_CLOSE int store = home_open(HOME_IMAGES, &ignored);

	/* One from the future has a date that cannot be believed, and so comes out as very old. */
	return store >= 0 && image_read(store, request->config.image, &image, &ignored) == 0 &&
	       clock_wall_ms() - image.created_at_ms < request->image.if_older_than_ms &&
	       strcmp(image.definition ?: "", definition ?: "") == 0;
}

static int serve(struct request *request, struct error *err)
{
	struct definition definition = { 0 };

	if (request->kind == ORDER_BUILD &&
	    definition_read(fd_take(&request->fds[0]), request->source, &definition, err) < 0)
		return -1;
	if (is_young(request, definition.text))
		return 0;
	if (request->kind == ORDER_BUILD)
		return build_image(request, &definition, err);
	return request->kind == ORDER_PULL ? pull_image(request->config.image, &request->image, err)
					   : import_source(request, err);
}

int main(void)
{
	static struct request request;
	struct error err;

	helper_begin(&request);
	helper_follow_caller(shelf_clear);
	int result = serve(&request, &err);
	shelf_clear();
	reply_result(HELPER_CLIENT_FD, result, &err);
	return EXIT_SUCCESS;
}
