/* Puts images into the store, whole or not at all. image.h has the layout and the locks. */
#pragma once

#include "image.h"

/* A new file in the store, to be read and written. It goes with shelf_clear(). */
int shelf_open_draft(struct error *err);

/* Likewise, but it has no name and goes when it is closed. */
int shelf_open_scratch(struct error *err);

/* Removes this process's drafts. It is safe in a signal handler. */
void shelf_clear(void);

/* Gives IMAGE its format, digests and date, and makes the draft DISK its disk. */
int shelf_add(struct image image, int disk, struct error *err);

/* Gives a stored image today's date. Returns 1, or 0 if it is not from that manifest. */
int shelf_renew(const char *name, const char *manifest, struct error *err);
