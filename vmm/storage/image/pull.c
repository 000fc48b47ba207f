/* Downloads the blobs that the converter requests, and checks each one's digest first. */
#include "pull.h"

#include <unistd.h>

#include "conversion.h"
#include "download_queue.h"
#include "fd.h"
#include "image_store.h"
#include "progress.h"
#include "text.h"

#define DEFAULT_STALL_MS 20000

struct pull {
	struct registry registry;
	struct download_queue queue;
	uint64_t budget_bytes; /* the most that may still be downloaded */
	unsigned layers;       /* how many the converter has requested */
	int top;	       /* the first manifest, until the converter has requested it */
};

static int expect_blob(void *context, const struct converter_message *request, struct error *err)
{
	struct pull *pull = context;

	if (digest_check_form(request->err.text, err) < 0)
		return -1;
	if (request->size > pull->budget_bytes)
		return fail_as(err, VMM_ERROR_INVALID, "the image is too large; see `--max-size`");
	pull->budget_bytes -= request->size;
	return download_queue_add(&pull->queue, request->err.text,
				  request->wanted == BLOB_REQUEST_MANIFEST, request->size, err);
}

/* The converter gives notice of the layers, and of nothing else. */
static int open_blob(void *context, const struct converter_message *request, int *fd,
		     struct error *err)
{
	struct pull *pull = context;
	bool is_layer = !download_queue_is_empty(&pull->queue);
	char activity[64];

	if (pull->top >= 0) {
		*fd = fd_take(&pull->top);
		return 0;
	}
	if (!is_layer && expect_blob(pull, request, err) < 0)
		return -1;
	pull->layers += is_layer;
	snprintf(activity, sizeof(activity), "downloading layer %u", pull->layers);
	*fd = download_queue_take(&pull->queue, is_layer ? activity : NULL, err);
	return *fd < 0 ? -1 : 0;
}

static int convert(struct pull *pull, const struct http *http, struct conversion *conversion,
		   struct error *err)
{
	conversion->params.manifest_bytes = (uint64_t)lseek(pull->top, 0, SEEK_END);
	lseek(pull->top, 0, SEEK_SET);
	pull->budget_bytes = conversion->params.limit_bytes + 8 * CONVERTER_MAX_JSON_BYTES;
	conversion->expect_blob = expect_blob;
	conversion->open_blob = open_blob;
	conversion->context = pull;
	if (download_queue_open(&pull->queue, &pull->registry, http, err) < 0)
		return -1;
	int result = conversion_run(conversion, err);
	download_queue_close(&pull->queue);
	return result;
}

static int pull(const char *name, const struct vmm_image_options *options, struct error *err)
{
	static struct pull pull;
	struct conversion conversion;
	struct converter_params *params = &conversion.params;
	struct reference reference;
	struct http http = { .stall_ms = options->stall_timeout_ms ?: DEFAULT_STALL_MS,
			     .cancel = -1 };
	struct download top = { .is_manifest = true, .max_bytes = CONVERTER_MAX_JSON_BYTES };
	char source[3 * REFERENCE_MAX] = "";

	progress_report("asking the registry", 0, 0);
	if (reference_parse(name, &reference, err) < 0 ||
	    (reference.digest[0] && digest_check_form(reference.digest, err) < 0) ||
	    conversion_prepare(&conversion, INPUT_REGISTRY, options, err) < 0 ||
	    registry_open(&pull.registry, &http, &reference, err) < 0)
		return -1;
	const char *version = reference.digest[0] ? reference.digest
			      : reference.tag[0]  ? reference.tag
						  : "latest";
	snprintf(top.name, sizeof(top.name), "%s", version);
	pull.top = download_run(&top, &pull.registry, &http, err);
	snprintf(params->wanted, sizeof(params->wanted), "%s", top.digest);
	int is_current = pull.top < 0 ? -1 : image_store_renew(name, params->wanted, err);
	if (is_current)
		return MIN(is_current, 0);

	if (convert(&pull, &http, &conversion, err) < 0)
		return -1;
	text_append(source, sizeof(source), "%s/%s%c%s", pull.registry.name,
		    pull.registry.repository, reference.digest[0] ? '@' : ':', version);
	return image_store_add((struct image){ .name = name,
					       .source = source,
					       .manifest = params->wanted,
					       .settings = conversion.found.settings },
			       conversion.disk, err);
}

int pull_image(const char *name, const struct vmm_image_options *options, struct error *err)
{
	int result = pull(name, options, err);

	image_store_remove_drafts();
	return result < 0 ? fail_within(err, "cannot pull %s: ", name) : 0;
}
