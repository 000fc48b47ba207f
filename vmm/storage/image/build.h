/* Builds an image from a definition. */
#pragma once

#include "definition.h"
#include "image_protocol.h"

int build_image(const struct image_build_request *request, const struct definition *definition,
		struct error *err);
