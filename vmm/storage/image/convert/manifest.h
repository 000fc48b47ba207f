/* Finds one image among what an OCI layout, `docker save` or a registry offers. */
#pragma once

#include <jansson.h>

#include "source.h"

#define MANIFEST_MAX_LAYERS 256

/* A blob, as an OCI descriptor names it. `docker save` gives only a path. */
struct part {
	const char *path, *digest;
	uint64_t size;
};

/* Nothing in it is ever freed. */
struct manifest {
	json_t *config;
	size_t layer_count;
	struct part layers[MANIFEST_MAX_LAYERS];
};

/* Returns 1, or 0 if the source is a plain tree and not a container image. */
int manifest_find(const struct source *source, const struct converter_params *params,
		  struct manifest *manifest, struct error *err);

/* manifest_check() must follow once the blob has been read, even if the reading failed. */
int manifest_open(const struct source *source, enum blob_request request, const struct part *part,
		  struct blob *blob, struct error *err);

/* Reads the rest of the blob, and checks its size and digest. ERR is kept if they are right. */
int manifest_check(const struct part *part, struct blob *blob, struct error *err);
