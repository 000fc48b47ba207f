/* Adds images to the image store, atomically. store/image.h describes the layout and the locks. */
#pragma once

#include "image.h"

/* Opens a new, empty draft in the store. image_store_remove_drafts() closes and removes it. */
int image_store_open_draft(struct error *err);

/* Opens a scratch file in the store. It has no name, and the caller closes it. */
int image_store_open_scratch(struct error *err);

/* Removes this process's drafts. It is safe in a signal handler. */
void image_store_remove_drafts(void);

/* Stores IMAGE with the draft DISK as its disk, and fills in its format, digests and date. */
int image_store_add(struct image image, int disk, struct error *err);

/* Sets a stored image's date to now. Returns 1, or 0 if it was not made from that manifest. */
int image_store_renew(const char *name, const char *manifest, struct error *err);
