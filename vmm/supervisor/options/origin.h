/* What a new sandbox takes from its image, by Docker's rules. */
#pragma once

#include "checkpoint.h"
#include "image.h"
#include "sandbox_spec.h"

/* A spec points into this. */
struct origin {
	struct image image; /* It is all zero if the spec names no image. */
	int lock; /* It keeps the image in the store. Close it once the sandbox has a record. */
	int directory; /* It holds the checkpoint that the sandbox starts from, or is -1. */
	struct checkpoint saved;
};

/* Reads SPEC's image, if it has one, and fills in from that what SPEC leaves unset. */
int origin_apply(struct origin *origin, struct sandbox_spec *spec, struct error *err);

/* Frees its memory, once no spec uses it. */
void origin_free(struct origin *origin);
