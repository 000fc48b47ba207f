/* Opens an image's blobs, from an unpacked archive or by a request to our parent. */
#pragma once

#include "blob.h"
#include "converter_protocol.h"
#include "root.h"

struct source {
	struct root *archive; /* or NULL */
	bool is_registry;
};

/* Returns 1, or 0 if there is no such file. SIZE is the size that the blob's descriptor claims. */
int source_open(const struct source *source, enum blob_request request, const char *name,
		uint64_t size, struct blob *blob, struct error *err);

/* Lets a registry's layer be downloaded early. Layers must then be opened in the same order. */
void source_expect(const struct source *source, const char *digest, uint64_t size);
