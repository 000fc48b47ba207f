/* The volume store. A volume is a raw ext4 image, and whoever has it open holds an flock(). */
#pragma once

#include "home.h"

#define VOLUME_SUFFIX ".ext4"

/* An item of vmm_config.volumes. */
struct volume_use {
	char name[HOME_NAME_MAX + 1];
	char path[1024]; /* absolute, with no empty part, "." or ".." */
	bool read_only;
};

int volume_parse(const char *text, struct volume_use *use, struct error *err);

/* Opens a volume and locks it, as its one writer or as one of its readers. */
int volume_open(const char *name, bool read_only, struct error *err);

/*
 * Returns an unnamed file that reserves space for volumes until it is closed, or -1 if there is no
 * space to spare.
 */
int volume_make_reserve(void);

/* Which sandbox uses which volume, in the order of the sandboxes' names. */
struct volume_usage {
	size_t count;
	struct volume_user {
		char volume[HOME_NAME_MAX + 1], sandbox[HOME_NAME_MAX + 1];
	} * items; /* to be freed, even on failure */
};

int volume_find_usage(struct volume_usage *usage, struct error *err);

/* Returns the names of the sandboxes that use a volume, to be freed, or NULL on failure. */
const char **volume_users(const struct volume_usage *usage, const char *name, struct error *err);

/* Fails if a sandbox uses the volume. */
int volume_remove(const char *name, struct error *err);
