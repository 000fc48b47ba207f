/* Converts an OCI or Docker image. */
#pragma once

#include "image.h"
#include "manifest.h"

/* Puts a container image's layers into ROOT, and what its configuration says into SETTINGS. */
int container_add(struct root *root, const struct source *source, const struct manifest *manifest,
		  struct image_settings *settings, struct error *err);
