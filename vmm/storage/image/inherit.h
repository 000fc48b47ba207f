/* Combines the settings of a definition with those of its base image. */
#pragma once

#include "definition.h"

/* BASE is the base image's settings. The result is never freed. */
int inherit_settings(const struct definition *definition, const struct image_settings *base,
		     struct image_settings *settings, struct error *err);
