/* Chooses and checks the operating system and the architecture that an image is for. */
#pragma once

#include <jansson.h>

#include "error.h"

/* PLATFORM is an image's configuration or a descriptor's platform. Any member may be missing. */
int platform_check(const json_t *platform, struct error *err);

/* Returns the descriptor that suits this machine best, or NULL. */
json_t *platform_choose(const json_t *descriptors, struct error *err);
