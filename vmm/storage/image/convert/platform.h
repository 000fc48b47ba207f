/* The kind of machine that an image is for. */
#pragma once

#include <jansson.h>

#include "error.h"

/* For an image's configuration, or a descriptor's platform. What it does not say is no fault. */
int platform_check(const json_t *platform, struct error *err);

/* The descriptor that suits this machine best, or NULL. */
json_t *platform_choose(const json_t *descriptors, struct error *err);
