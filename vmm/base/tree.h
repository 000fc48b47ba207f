/* Opens, lists and removes directories, and follows no symbolic link below where it starts. */
#pragma once

#include <dirent.h>

#include "util.h"

/* Each level of a walk holds a descriptor, and a process may have only 1,024. */
#define TREE_MAX_DEPTH 400

#define AUTO_CLOSEDIR __attribute__((cleanup(closedir_pointed)))

static inline void closedir_pointed(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

/* These two fail with errno set. */
int tree_open(int parent, const char *name);
DIR *tree_list(int parent, const char *name);

/*
 * Returns the next name other than "." and "..". At the end it returns NULL, with errno 0 unless
 * there was an error.
 */
const char *tree_next(DIR *listing);

/* Whether the listing says that a NAME from tree_next() is a regular file. It may not know. */
static inline bool tree_is_file(const char *name)
{
	return CONTAINER_OF(name, const struct dirent, d_name)->d_type == DT_REG;
}

/* The inode's number that the listing gives for a NAME from tree_next(). */
static inline ino_t tree_inode(const char *name)
{
	return CONTAINER_OF(name, const struct dirent, d_name)->d_ino;
}

/* Makes each missing directory of PATH, up to its last slash. Links in PATH are followed. */
int tree_make_parents(const char *path, mode_t mode);

/* Gives the owner of a directory all rights to it. */
void tree_unlock(int parent, const char *name);

/* Undoes tree_unlock(), for a directory that had this MODE. */
void tree_relock(int parent, const char *name, mode_t mode);

/*
 * Removes a file or a whole directory, whatever its modes. It is no error if NAME is missing. NFS
 * keeps an open file under another name until it is closed, so its directory fails with ENOTEMPTY.
 */
int tree_remove(int parent, const char *name);

/*
 * Returns PATH as an absolute path, to be freed. Links are resolved in all but its last part, which
 * need not exist.
 */
char *tree_anchor(const char *path);
