/* Downloads one manifest or blob from a registry, and checks its digest. */
#pragma once

#include "digest.h"
#include "registry.h"

struct download {
	char name[REFERENCE_MAX + 1]; /* a digest or, for a manifest, a tag */
	bool is_manifest;
	uint64_t max_bytes;
	_Atomic uint64_t received_bytes; /* Another thread may read this meanwhile. */

	/* What has come of it. */
	char digest[DIGEST_BYTES];
	bool was_not_served; /* It has failed, and not because the blob is missing or wrong. */
};

/* Returns a file that has no name. Threads may share REGISTRY, each with an HTTP of its own. */
int download_run(struct download *download, struct registry *registry, struct http *http,
		 struct error *err);
