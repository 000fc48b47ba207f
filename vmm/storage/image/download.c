#include "download.h"

#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "free_space.h"
#include "image_store.h"
#include "vmm.h"

#define READ_BYTES (256 * KIB)
#define MANIFEST_TYPES                                                                          \
	"application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
	"application/vnd.docker.distribution.manifest.list.v2+json, "                           \
	"application/vnd.docker.distribution.manifest.v2+json"

static int hash_file(int file, const char *like, char digest[DIGEST_BYTES], struct error *err)
{
	AUTO_FREE char *data = malloc(READ_BYTES);
	AUTO_FREE_HASH struct hash hash = { 0 };
	ssize_t size;

	if (!data)
		return fail(err, "out of memory");
	if (hash_begin(&hash, like, err) < 0)
		return -1;
	for (uint64_t at = 0; (size = fd_read_at(file, data, READ_BYTES, at)) > 0;
	     at += (uint64_t)size)
		hash_add(&hash, data, (size_t)size);
	hash_end(&hash, digest);
	return size < 0 ? fail_errno(err, "cannot read a download") : 0;
}

int download_run(struct download *download, struct registry *registry, struct http *http,
		 struct error *err)
{
	AUTO_CLOSE int file = image_store_open_scratch(err);
	const char *name = download->name;
	bool is_manifest = download->is_manifest, is_tag = !strchr(name, ':');
	const struct http_request request = { .accept = is_manifest ? MANIFEST_TYPES : NULL,
					      .file = file,
					      .max_bytes = download->max_bytes,
					      .received_bytes = &download->received_bytes };
	char path[2 * REFERENCE_MAX];

	download->was_not_served = false;
	if (file < 0 || (!is_manifest && free_space_check(file, request.max_bytes, err) < 0))
		return -1;
	snprintf(path, sizeof(path), "%s/%s", is_manifest ? "manifests" : "blobs", name);
	if (registry_fetch(registry, http, path, request, err) < 0) {
		download->was_not_served = err->code != VMM_ERROR_NOT_FOUND;
		return -1;
	}
	if (hash_file(file, is_tag ? DIGEST_DEFAULT : name, download->digest, err) < 0)
		return -1;
	if (is_tag || digest_check(name, download->digest, err) == 0)
		return fd_take(&file);
	uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
	if (!is_manifest && size < request.max_bytes)
		error_set(err, 0, "it is truncated: it has %lu of %lu bytes", size,
			  request.max_bytes);
	return fail_within(err, "the %s that %s sends: ", is_manifest ? "manifest" : "blob",
			   registry->name);
}
