/* Finds files by path on one side. */
#pragma once

#include <limits.h>

#include "file.h"

/* The inode that has NAME in DIRECTORY, or 0. DIRECTORY may be NULL, or no directory. */
ext2_ino_t lookup_name(const struct file *directory, const char *name);

/* Opens PATH, and follows no link on the way. If it returns true, file_close() must follow. */
bool lookup_open(struct side *side, const char *path, struct file *file);

/* IS_LAST says that no name of the path comes after the link. */
typedef void lookup_link_fn(void *context, const char *link, bool is_last);

/*
 * Follows the links and each ".." in PATH, as the guest would. Names that do not exist are kept as
 * they are. The root is empty. ON_LINK may be NULL. Returns false for a loop, or if it is too long.
 */
bool lookup_resolve(struct side *side, const char *path, char resolved[PATH_MAX],
		    lookup_link_fn *on_link, void *context);
