/* Downloads the blobs that the converter requests, and checks each one's digest first. */
#include "pull.h"

#include <string.h>
#include <unistd.h>

#include "conversion.h"
#include "digest.h"
#include "fd.h"
#include "free_space.h"
#include "image_store.h"
#include "progress.h"
#include "registry.h"
#include "text.h"

#define DEFAULT_STALL_MS 20000
#define MANIFEST_TYPES                                                                          \
	"application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
	"application/vnd.docker.distribution.manifest.list.v2+json, "                           \
	"application/vnd.docker.distribution.manifest.v2+json"

struct pull {
	struct registry registry;
	uint64_t budget_bytes; /* the most that may still be downloaded */
	unsigned blobs;
	int top; /* the first manifest, until the converter has requested it */
};

static int hash_file(int file, const char *like, char digest[DIGEST_BYTES], struct error *err)
{
	static char data[256 * KIB];
	AUTO_FREE_HASH struct hash hash = { 0 };
	ssize_t size;

	if (hash_begin(&hash, like, err) < 0)
		return -1;
	for (uint64_t at = 0; (size = fd_read_at(file, data, sizeof(data), at)) > 0;
	     at += (uint64_t)size)
		hash_add(&hash, data, (size_t)size);
	hash_end(&hash, digest);
	return size < 0 ? fail_errno(err, "cannot read a download") : 0;
}

/* NAME is a digest or, for a manifest, a tag. Returns a file. */
static int download(struct pull *pull, bool is_manifest, const char *name, uint64_t max_bytes,
		    char digest[DIGEST_BYTES], struct error *err)
{
	AUTO_CLOSE int file = image_store_open_scratch(err);
	bool is_tag = !strchr(name, ':');
	char path[2 * REFERENCE_MAX], activity[64];

	snprintf(path, sizeof(path), "%s/%.*s", is_manifest ? "manifests" : "blobs", REFERENCE_MAX,
		 name);
	/* The first blob is the configuration. */
	snprintf(activity, sizeof(activity), "downloading layer %u", pull->blobs);
	const struct http_request request = { .accept = is_manifest ? MANIFEST_TYPES : NULL,
					      .file = file,
					      .max_bytes = max_bytes,
					      .activity = !is_manifest && pull->blobs++ ? activity
											: NULL };
	if (file < 0 || (!is_manifest && free_space_check(file, max_bytes, err) < 0) ||
	    registry_fetch(&pull->registry, path, request, err) < 0 ||
	    hash_file(file, is_tag ? DIGEST_DEFAULT : name, digest, err) < 0)
		return -1;
	if (is_tag || digest_check(name, digest, err) == 0)
		return fd_take(&file);
	uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
	if (!is_manifest && size < max_bytes)
		error_set(err, 0, "it is truncated: it has %lu of %lu bytes", size, max_bytes);
	return fail_within(err, "the %s that %s sends: ", is_manifest ? "manifest" : "blob",
			   pull->registry.name);
}

static int open_blob(void *context, const struct converter_message *request, int *fd,
		     struct error *err)
{
	struct pull *pull = context;
	bool is_manifest = request->wanted == BLOB_REQUEST_MANIFEST;
	char digest[DIGEST_BYTES];

	if (pull->top >= 0) {
		*fd = fd_take(&pull->top);
		return 0;
	}
	if (digest_check_form(request->err.text, err) < 0)
		return -1;
	if (request->size > pull->budget_bytes)
		return fail_as(err, VMM_ERROR_INVALID, "the image is too large; see `--max-size`");
	pull->budget_bytes -= request->size;
	*fd = download(pull, is_manifest, request->err.text, request->size, digest, err);
	return *fd < 0 ? -1 : 0;
}

static int pull(const char *name, const struct vmm_image_options *options, struct error *err)
{
	static struct pull pull;
	struct conversion conversion;
	struct converter_params *params = &conversion.params;
	struct reference reference;
	char source[3 * REFERENCE_MAX] = "";

	progress_report("asking the registry", 0, 0);
	if (reference_parse(name, &reference, err) < 0 ||
	    (reference.digest[0] && digest_check_form(reference.digest, err) < 0) ||
	    conversion_prepare(&conversion, INPUT_REGISTRY, options, err) < 0 ||
	    registry_open(&pull.registry, &reference, options->stall_timeout_ms ?: DEFAULT_STALL_MS,
			  err) < 0)
		return -1;
	const char *version = reference.digest[0] ? reference.digest
			      : reference.tag[0]  ? reference.tag
						  : "latest";
	pull.top = download(&pull, true, version, CONVERTER_MAX_JSON_BYTES, params->wanted, err);
	int is_current = pull.top < 0 ? -1 : image_store_renew(name, params->wanted, err);
	if (is_current)
		return MIN(is_current, 0);

	params->manifest_bytes = (uint64_t)lseek(pull.top, 0, SEEK_END);
	lseek(pull.top, 0, SEEK_SET);
	pull.budget_bytes = params->limit_bytes + 8 * CONVERTER_MAX_JSON_BYTES;
	conversion.open_blob = open_blob;
	conversion.context = &pull;
	if (conversion_run(&conversion, err) < 0)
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
