/*
 * What the unpacker may not do itself, and asks its parent for. A path is "/a/b", from the top that
 * is in DIRECTORY, and is not trusted: no link is followed, and none leaves the top. Each returns
 * -1 with errno.
 */
#pragma once

#include <sys/stat.h>

/* Here an empty path is the top itself. */
int broker_stat(int directory, const char *path, struct stat *status);

int broker_remove(int directory, const char *path);

/* ORIGINAL must be a regular file. */
int broker_link(int directory, const char *original, const char *path);
