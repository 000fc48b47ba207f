/*
 * What a staged directory will be to Git, once it has been merged into the one at its destination.
 * Each function is about the current directory of staging_client.h.
 */
#pragma once

#include "error.h"
#include "git_files.h"

struct overlay {
	int staged;
	bool exists; /* The destination has a directory in its place. */
};

/* The role of that directory, which is called NAME in one whose role is PARENT. */
enum git_role repository_role(enum git_role parent, const char *name, struct overlay overlay);

/*
 * Whether the merge would make a repository of a directory that already holds something. An earlier
 * copy may have put a config there, when it meant nothing.
 */
bool repository_would_adopt(struct overlay overlay);

/* An existing repository says so in its config. For a new one, the names of its objects do. */
bool repository_has_sha256(struct overlay overlay);

/* Has a config written for a new repository that Git could not read without one. */
int repository_write_format(struct overlay overlay, bool has_sha256);
