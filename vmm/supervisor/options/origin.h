/* What a new sandbox takes from its image, by Docker's rules. */
#pragma once

#include "checkpoint.h"
#include "image.h"
#include "sandbox_spec.h"

/* It is never freed, since the spec points into it. */
struct origin {
	struct image image; /* all zero if the spec names none */
	int lock; /* which keeps the image in the store; close it once the sandbox has a record */
	int directory; /* of the checkpoint that it starts from, or -1 */
	struct checkpoint saved;
};

/* Fills in what SPEC leaves open. */
int origin_apply(struct origin *origin, struct sandbox_spec *spec, struct error *err);
