/*
 * Which files of a Git repository may come out of a guest. Only what is known to be data may:
 * objects, refs, logs and the index. All else in a repository is a control file, since it can make
 * Git run a program or use another directory, or may come to in a later Git: config, hooks,
 * commondir, worktrees, alternates, the state of a rebase, any link, and a .git that is a file.
 *
 * These functions make no system call and allocate nothing.
 */
#pragma once

#include <sys/types.h>

#include "util.h"

/* What an entry of a tree is to Git. A walk starts with GIT_OUTSIDE. */
enum git_role {
	GIT_OUTSIDE, /* of any repository, as the files of a working tree are */
	GIT_REPOSITORY,
	GIT_DATA,
	GIT_INDEX, /* data if git_index.h finds it safe */
	GIT_OBJECTS,
	GIT_INFO,    /* info and objects/info, which hold both data and control files */
	GIT_MODULES, /* a directory on the way to the repositories of submodules */
	GIT_CONTROL, /* and so is all below it */
};

/* Whether some file system takes NAME for ".git": by case, or by the rules of HFS+ or NTFS. */
bool git_is_dot_git(const char *name);

/* Whether Git may take a directory for a repository, whatever its name. HAS looks for an entry. */
bool git_is_repository(bool (*has)(void *context, const char *name), void *context);

/* Whether NAME is one of the entries that git_is_repository() looks for. */
bool git_is_signature(const char *name);

/* The role of NAME in a directory whose role is PARENT. MODE gives its type. */
enum git_role git_role_of(enum git_role parent, const char *name, mode_t mode, bool is_repository);
