/* Who needs which image, and the removal of what nobody does. */
#pragma once

#include "image.h"
#include "reference.h"

/* The sandboxes that were made from images, in the order of their names. */
struct image_census {
	size_t count;
	struct image_claim {
		char sandbox[HOME_NAME_MAX + 1], image[REFERENCE_MAX + 1];
		char digest[sizeof("sha256:") + IMAGE_DIGEST_DIGITS], disk[IMAGE_DIGEST_DIGITS + 1];
	} * items;	 /* to be freed, even on failure */
	bool has_doubts; /* a record cannot be read, so any disk may be needed */
};

int image_take_census(struct image_census *census, struct error *err);

/*
 * The sandboxes that were made from the image NAME while it had DIGEST, or if that is NULL, at any
 * time. It is a list to be freed, or NULL.
 */
const char **image_users(const struct image_census *census, const char *name, const char *digest,
			 struct error *err);

/* Removes disks that nobody needs, and what killed imports have left. STORE has been locked. */
int image_prune(int store, struct error *err);

/* Refuses one that a sandbox has. */
int image_remove(const char *name, struct error *err);
