/* Finds which sandboxes use which images, and removes the images that nothing uses. */
#pragma once

#include "image.h"
#include "reference.h"

/* The sandboxes that were made from images, in the order of their names. */
struct image_usage {
	size_t count;
	struct image_user {
		char sandbox[HOME_NAME_MAX + 1], image[REFERENCE_MAX + 1];
		char digest[sizeof("sha256:") + IMAGE_DIGEST_DIGITS], disk[IMAGE_DIGEST_DIGITS + 1];
	} * items;	    /* to be freed, even on failure */
	bool is_incomplete; /* some record is unreadable, so any disk may be in use */
};

int image_find_usage(struct image_usage *usage, struct error *err);

/*
 * Returns the names of the sandboxes that were made from the image NAME while it had DIGEST or, if
 * DIGEST is NULL, at any time. The list is to be freed, and is NULL on failure.
 */
const char **image_users(const struct image_usage *usage, const char *name, const char *digest,
			 struct error *err);

/* Removes unused disks, and what killed imports have left. The caller has locked STORE. */
int image_prune(int store, struct error *err);

/* Fails if a sandbox uses the image. */
int image_remove(const char *name, struct error *err);
