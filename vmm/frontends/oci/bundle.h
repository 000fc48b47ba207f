/* Reads and checks a bundle's config.json. */
#pragma once

#include "spec.h"

/* Reads a file that holds one JSON object. Returns NULL on failure. */
json_t *bundle_read_json(const char *path, struct error *err);

/* Reads the bundle in the current directory. STATES is the --root directory. */
int bundle_read(struct bundle *bundle, const char *states, struct error *err);
