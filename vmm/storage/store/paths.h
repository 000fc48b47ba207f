/* Makes the paths among a sandbox's options absolute, for a process in another directory. */
#pragma once

#include "util.h"
#include "vmm.h"

/* It starts out zeroed. */
struct paths {
	const char *const *strings; /* These are freed with it. */
	const char *unresolved;	    /* The first path that had to stay as it was, or NULL. */
};

#define AUTO_FREE_PATHS __attribute__((cleanup(paths_free)))

void paths_make_absolute(struct paths *paths, const char **path);

/* Does that for the kernel, the initrd, the root and the disks, whose list it changes in place. */
void paths_make_files_absolute(struct paths *paths, struct vmm_config *config);

/* Takes over a string that is to be freed. Returns it, or NULL if there is no memory. */
const char *paths_keep(struct paths *paths, char *string);

void paths_free(struct paths *paths);
