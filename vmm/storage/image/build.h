#pragma once

#include "definition.h"
#include "supervisor_protocol.h"

int build_image(const struct request *request, const struct definition *definition,
		struct error *err);
