/* The formats are those of the OCI image specification 1.1, and Docker's that it grew from. */
#include "manifest.h"

#include <string.h>

#include "platform.h"
#include "reference.h"
#include "text.h"

#define MAX_INDEXES 4 /* how deeply indexes may be nested */

int manifest_open(const struct source *source, enum blob_request request, const struct part *part,
		  struct blob *blob, struct error *err)
{
	int result = source_open(source, part->path ? BLOB_REQUEST_FILE : request,
				 part->path ?: part->digest, part->size, blob, err);

	if (result <= 0)
		return result ?: fail(err, "it is missing");
	blob->is_hashed = part->digest;
	return part->digest ? hash_begin(&blob->hash, part->digest, err) : 0;
}

int manifest_check(const struct part *part, struct blob *blob, struct error *err)
{
	static char rest[64 * KIB];
	char found[DIGEST_BYTES];
	ssize_t size = 1;

	if (!part->digest)
		return 0;
	while (blob->size <= part->size && (size = blob_read(blob, rest, sizeof(rest), err)) > 0)
		continue;
	if (size < 0)
		return -1;
	if (blob->size < part->size)
		return fail(err, "it is truncated: it has %lu of %lu bytes", blob->size,
			    part->size);
	if (blob->size > part->size)
		return fail(err, "it has more than the %lu bytes that it should", part->size);
	hash_end(&blob->hash, found);
	return digest_check(part->digest, found, err);
}

/* The digest is checked before the parser sees a byte. */
static json_t *parse(struct blob *blob, const struct part *part, struct error *err)
{
	AUTO_FREE char *text = malloc(CONVERTER_MAX_JSON_BYTES + 1);
	ssize_t size = text ? blob_read(blob, text, CONVERTER_MAX_JSON_BYTES + 1, err)
			    : fail(err, "out of memory");
	json_error_t problem;

	if (size > (ssize_t)CONVERTER_MAX_JSON_BYTES)
		size = fail(err, "it is too large; the limit is %luM",
			    CONVERTER_MAX_JSON_BYTES / MIB);
	if (size < 0 || manifest_check(part, blob, err) < 0)
		return NULL;
	json_t *value = json_loadb(text, (size_t)size, 0, &problem);
	if (!value)
		error_set(err, 0, "it is not JSON (%s)", problem.text);
	return value;
}

static json_t *load(const struct source *source, enum blob_request request, const struct part *part,
		    struct error *err)
{
	AUTO_CLOSE_BLOB struct blob blob = BLOB_NONE;
	json_t *value = manifest_open(source, request, part, &blob, err) < 0
				? NULL
				: parse(&blob, part, err);

	if (!value)
		error_prefix(err, "the %s %s: ",
			     request == BLOB_REQUEST_BLOB ? "configuration" : "manifest",
			     part->path ?: part->digest);
	return value;
}

static int read_descriptor(json_t *descriptor, struct part *part, struct error *err)
{
	json_int_t size = -1;

	*part = (struct part){ 0 };
	if (json_unpack(descriptor, "{ss sI}", "digest", &part->digest, "size", &size) < 0 ||
	    size < 0)
		return fail(err, "a descriptor lacks its digest or its size");
	part->size = (uint64_t)size;
	return digest_check_form(part->digest, err);
}

static int check_count(const json_t *layers, struct manifest *manifest, struct error *err)
{
	manifest->layer_count = json_array_size(layers);
	if (manifest->layer_count > MANIFEST_MAX_LAYERS)
		return fail(err, "it has too many layers; the limit is %d", MANIFEST_MAX_LAYERS);
	return 0;
}

static int read_manifest(const struct source *source, json_t *top, struct manifest *manifest,
			 struct error *err)
{
	json_t *layers = json_object_get(top, "layers"), *config = json_object_get(top, "config");
	const char *type = json_string_value(json_object_get(config, "mediaType"));
	struct part part;

	if (json_object_get(top, "fsLayers"))
		return fail(err,
			    "it has Docker's schema 1, which is obsolete; convert it with skopeo");
	if (!config || (type && !strstr(type, "image")))
		return fail(err, "it is no container image, but %s", type ?: "something else");
	if (check_count(layers, manifest, err) < 0 || read_descriptor(config, &part, err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->layer_count; i++)
		if (read_descriptor(json_array_get(layers, i), &manifest->layers[i], err) < 0)
			return -1;
	manifest->config = load(source, BLOB_REQUEST_BLOB, &part, err);
	return manifest->config ? 0 : -1;
}

static int descend(const struct source *source, json_t *top, struct manifest *manifest,
		   struct error *err)
{
	for (int depth = 0; top && depth < MAX_INDEXES; depth++) {
		json_t *entries = json_object_get(top, "manifests");
		struct part part;

		if (!entries)
			return read_manifest(source, top, manifest, err) < 0 ? -1 : 1;
		json_t *chosen = platform_choose(entries, err);
		if (!chosen || read_descriptor(chosen, &part, err) < 0)
			return -1;
		top = load(source, BLOB_REQUEST_MANIFEST, &part, err);
	}
	return top ? fail(err, "it has too many indexes within one another") : -1;
}

/* Returns the names that an entry of index.json or manifest.json gives its image. */
static json_t *names_of(json_t *entry)
{
	json_t *notes = json_object_get(entry, "annotations"), *names = json_array();

	json_array_extend(names, json_object_get(entry, "RepoTags"));
	json_array_append(names, json_object_get(notes, "io.containerd.image.name"));
	json_array_append(names, json_object_get(notes, "org.opencontainers.image.ref.name"));
	return names;
}

/* Returns the entries for the image that was named or, failing that, for the only image. */
static json_t *choose_by_name(json_t *entries, const struct converter_params *params,
			      struct error *err)
{
	json_t *chosen = json_array(), *entry, *name;
	json_t *first = json_array_get(entries, 0);
	bool are_alike = true;
	char all[512] = "";
	size_t i, j;

	json_array_foreach (entries, i, entry) {
		json_t *names = names_of(entry), *digest = json_object_get(entry, "digest");

		json_array_foreach (names, j, name)
			if (json_is_string(name) &&
			    reference_is_same(json_string_value(name), params->wanted))
				json_array_append(chosen, entry);
		text_append(all, sizeof(all), "%s%s", i ? ", " : "",
			    json_string_value(json_array_get(names, 0)) ?: "one with no name");
		are_alike &= json_equal(digest, json_object_get(first, "digest")) ||
			     (digest ? json_equal(names, names_of(first)) : !i);
	}
	if (json_array_size(chosen))
		return chosen;
	if (params->must_match && first)
		error_set(err, 0, "it has no image %s, but %s", params->wanted, all);
	else if (!are_alike)
		error_set(err, 0, "it holds several images (%s); choose one with SOURCE:TAG", all);
	else if (!first)
		error_set(err, 0, "it holds no image");
	return params->must_match || !are_alike || !first ? NULL : entries;
}

static int read_layout(const struct source *source, const struct converter_params *params,
		       struct manifest *manifest, struct error *err)
{
	json_t *index =
		load(source, BLOB_REQUEST_FILE, &(struct part){ .path = "index.json" }, err);
	json_t *entries =
		index ? choose_by_name(json_object_get(index, "manifests"), params, err) : NULL;

	return entries ? descend(source, json_pack("{so}", "manifests", entries), manifest, err)
		       : -1;
}

/*
 * `docker save` names the configuration for its digest, as "HEX.json", "blobs/sha256/HEX" or
 * "sha256:HEX".
 */
static int check_saved_config(const struct source *source, const char *path, struct error *err)
{
	AUTO_CLOSE_BLOB struct blob blob = BLOB_NONE;
	const char *last = strrchr(path, ':') ?: strrchr(path, '/');
	char digest[DIGEST_BYTES], found[DIGEST_BYTES];
	struct error ignored;

	snprintf(digest, sizeof(digest), "sha256:%.64s", last ? last + 1 : path);
	const struct part part = { .path = path, .digest = digest };
	if (digest_check_form(digest, &ignored) < 0)
		return 0;
	if (manifest_open(source, BLOB_REQUEST_FILE, &part, &blob, err) < 0)
		return -1;
	json_decref(parse(&blob, &(struct part){ 0 }, &ignored));
	hash_end(&blob.hash, found);
	return digest_check(digest, found, err);
}

static int read_saved(const struct source *source, json_t *entries,
		      const struct converter_params *params, struct manifest *manifest,
		      struct error *err)
{
	json_t *entry = json_array_get(choose_by_name(entries, params, err), 0);
	json_t *layers = json_object_get(entry, "Layers");
	const struct part config = { .path = json_string_value(json_object_get(entry, "Config")) };

	if (!entry || check_count(layers, manifest, err) < 0)
		return -1;
	bool is_whole = config.path;
	for (size_t i = 0; i < manifest->layer_count; i++) {
		manifest->layers[i].path = json_string_value(json_array_get(layers, i));
		is_whole &= manifest->layers[i].path != NULL;
	}
	if (!is_whole)
		return fail(err, "its manifest.json is malformed");
	if (check_saved_config(source, config.path, err) < 0)
		return fail_within(err, "the configuration %s: ", config.path);
	manifest->config = load(source, BLOB_REQUEST_BLOB, &config, err);
	return manifest->config ? 1 : -1;
}

static int has_file(const struct source *source, const char *path, struct error *err)
{
	AUTO_CLOSE_BLOB struct blob blob = BLOB_NONE;

	return source_open(source, BLOB_REQUEST_FILE, path, 0, &blob, err);
}

int manifest_find(const struct source *source, const struct converter_params *params,
		  struct manifest *manifest, struct error *err)
{
	const struct part saved = { .path = "manifest.json" };

	if (source->is_registry) {
		const struct part top = { .digest = params->wanted,
					  .size = params->manifest_bytes };

		return descend(source, load(source, BLOB_REQUEST_MANIFEST, &top, err), manifest,
			       err);
	}
	int result = has_file(source, "oci-layout", err);
	if (result)
		return result < 0 ? -1 : read_layout(source, params, manifest, err);
	json_t *entries = load(source, BLOB_REQUEST_FILE, &saved, err);
	if (json_object_get(json_array_get(entries, 0), "Layers"))
		return read_saved(source, entries, params, manifest, err);
	/* A plain root may have a manifest.json, but is unlikely to have this file too. */
	if (has_file(source, "repositories", err) > 0)
		return fail(err,
			    "it is from docker save, and its manifest.json is missing or damaged");
	return params->must_match
		       ? fail(err, "it is a plain root, and has no tag %s", params->wanted)
		       : 0;
}
