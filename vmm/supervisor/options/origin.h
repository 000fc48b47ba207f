/* What a new sandbox takes from its image, by Docker's rules. */
#pragma once

#include "checkpoint.h"
#include "image.h"

/* It is never freed, since the request points into it. */
struct origin {
	struct image image; /* all zero if the request names none */
	int lock; /* which keeps the image in the store; close it once the sandbox has a record */
	int directory; /* of the checkpoint that it starts from, or -1 */
	struct checkpoint saved;
};

/* Fills in what REQUEST leaves open. */
int origin_apply(struct origin *origin, struct request *request, struct error *err);
