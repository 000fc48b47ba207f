/*
 * How the agent makes an entry of a copy. It gets its name only when it is whole, and replaces what
 * had that name in one step. Until then a file has no name, so that nothing is left of it if the
 * process or the guest is killed. Functions that return -1 leave the cause in errno.
 */
#pragma once

#include "util.h"

struct draft {
	int parent, fd;
	bool is_named; /* its file system has no O_TMPFILE */
};

int draft_open(struct draft *draft, int parent);

/* The caller still closes the descriptor after either. */
int draft_commit(const struct draft *draft, const char *name);
void draft_discard(const struct draft *draft);

int draft_symlink(const char *target, int parent, const char *name);

/* Makes NAME a hard link to the file at PATH in DIRECTORY. */
int draft_link(int directory, const char *path, int parent, const char *name);
