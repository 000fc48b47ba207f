/*
 * How the agent makes a file or a link. It gets its name only when it is whole, and replaces what
 * had that name in one step. Until then a file has no name, so that nothing is left of it if the
 * process or the guest is killed. Functions that return -1 leave the cause in errno.
 */
#pragma once

#include <sys/types.h>

#include "util.h"

/* To replace a file, the new one has a name with this start for an instant. */
#define NEW_FILE_PREFIX ".vmm-cp-"

struct new_file {
	int parent, fd;
	bool is_named; /* its file system has no O_TMPFILE */
};

int new_file_open(struct new_file *file, int parent, mode_t mode);

/* The caller still closes the descriptor after either. */
int new_file_commit(const struct new_file *file, const char *name);
void new_file_discard(const struct new_file *file);

int new_file_symlink(const char *target, int parent, const char *name);

/* Makes NAME a hard link to the file at PATH in DIRECTORY. */
int new_file_link(int directory, const char *path, int parent, const char *name);
