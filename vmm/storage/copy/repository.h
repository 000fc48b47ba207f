/*
 * Git's repositories, as they will be once a directory that has been unpacked is merged into the
 * one at its destination.
 */
#pragma once

#include "error.h"
#include "git_files.h"

/* Either is -1 if there is no such directory. */
struct overlay {
	int staged, existing;
	const char *added; /* one more name that it will have, or NULL */
};

/* The role of the directory NAME, in one whose role is PARENT. */
enum git_role repository_role(enum git_role parent, const char *name, struct overlay overlay);

/* The role of the directory at PATH, which is absolute and has no link in it. */
enum git_role repository_role_of_path(const char *path);

/*
 * Whether the merge would make a repository of a directory that already holds something other than
 * the entry IGNORED. An earlier copy may have put a config there, when it meant nothing.
 */
bool repository_would_adopt(struct overlay overlay, const char *ignored);

/* As its own config says or, for a new one, as the names of its objects do. */
bool repository_has_sha256(struct overlay overlay);

/*
 * Git cannot read a repository with SHA-256 or reftables unless its config says so. This writes one
 * that says only that, if the repository is new.
 */
int repository_write_format(struct overlay overlay, bool has_sha256);
