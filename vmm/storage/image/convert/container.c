#include "container.h"

#include <string.h>

#include "platform.h"
#include "tar.h"

#define KERNEL_LABEL "vmm.kernel"
#define INIT_LABEL "vmm.init"

static const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && text[0] ? text : NULL;
}

/* Docker takes a lone string for a list of one. */
static int read_list(const json_t *config, const char *key, const char *const **list,
		     struct error *err)
{
	const json_t *value = json_object_get(config, key);
	size_t count = json_is_string(value) ? 1 : json_array_size(value);
	const char **items = calloc(count + 1, sizeof(*items));

	if (!items)
		return fail(err, "out of memory");
	*list = items;
	for (size_t i = 0; i < count; i++)
		if (!(items[i] = json_string_value(json_array_get(value, i) ?: value)))
			return fail(err, "its configuration's %s is not a list of strings", key);
	return 0;
}

static int read_settings(const json_t *config, struct image_settings *settings, struct error *err)
{
	const json_t *labels = json_object_get(config, "Labels");

	settings->directory = text_at(config, "WorkingDir");
	settings->user = text_at(config, "User");
	settings->kernel = text_at(labels, KERNEL_LABEL);
	settings->init = strcmp(text_at(labels, INIT_LABEL) ?: "", "true") == 0;
	if (read_list(config, "Entrypoint", &settings->entrypoint, err) < 0 ||
	    read_list(config, "Cmd", &settings->arguments, err) < 0 ||
	    read_list(config, "Env", &settings->environment, err) < 0)
		return -1;

	/* As in Docker, an entry point of "" is none, and a variable with no value is not set. */
	if (settings->entrypoint[0] && !settings->entrypoint[0][0] && !settings->entrypoint[1])
		settings->entrypoint++;
	const char **kept = (const char **)settings->environment;
	FOR_EACH_TEXT (item, settings->environment)
		if (**item != '=' && strchr(*item, '='))
			*kept++ = *item;
	*kept = NULL;
	return image_check_settings(settings, err);
}

/* A wrong size or digest replaces any other error, since it is the likely cause. */
static int add_layer(struct root *root, const struct source *source, const struct part *layer,
		     const char *unpacked_digest, struct error *err)
{
	AUTO_CLOSE_BLOB struct blob blob = BLOB_NONE;

	if (digest_check_form(unpacked_digest ?: "", err) < 0 ||
	    manifest_open(source, BLOB_REQUEST_BLOB, layer, &blob, err) < 0)
		return -1;
	int result = tar_add_layer(root, &blob, unpacked_digest, err);
	return manifest_check(layer, &blob, err) < 0 ? -1 : result;
}

int container_add(struct root *root, const struct source *source, const struct manifest *manifest,
		  struct image_settings *settings, struct error *err)
{
	const json_t *config = manifest->config;
	const json_t *digests = json_object_get(json_object_get(config, "rootfs"), "diff_ids");
	uint64_t packed_bytes = 0;

	if (platform_check(config, err) < 0 ||
	    read_settings(json_object_get(config, "config"), settings, err) < 0)
		return -1;
	if (json_array_size(digests) != manifest->layer_count)
		return fail(err, "it has %zu layers, and its configuration lists %zu",
			    manifest->layer_count, json_array_size(digests));
	for (size_t i = 0; i < manifest->layer_count; i++)
		packed_bytes += MIN(manifest->layers[i].size, root->limit_bytes + 1);
	if (root_check_limit(root, packed_bytes, err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->layer_count; i++)
		source_expect(source, manifest->layers[i].digest, manifest->layers[i].size);
	for (size_t i = 0; i < manifest->layer_count; i++) {
		const struct part *layer = &manifest->layers[i];

		if (add_layer(root, source, layer, json_string_value(json_array_get(digests, i)),
			      err) < 0)
			return fail_within(err, "layer %zu of %zu (%.19s): ", i + 1,
					   manifest->layer_count, layer->path ?: layer->digest);
	}
	return 0;
}
