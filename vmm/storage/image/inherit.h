#pragma once

#include "definition.h"

/* The settings of what a definition makes from an image that has BASE. They are never freed. */
int inherit_settings(const struct definition *definition, const struct image_settings *base,
		     struct image_settings *settings, struct error *err);
