/* Makes an image from one in a registry. */
#pragma once

#include "error.h"
#include "vmm.h"

/* Downloads no layer if the stored image is from the manifest that the registry has now. */
int pull_image(const char *name, const struct vmm_image_options *options, struct error *err);
