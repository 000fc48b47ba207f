/* A table from a file's device and inode to some bytes. An empty one is NULL. */
#pragma once

#include <sys/stat.h>

#include "util.h"

struct inodes;

/* Keeps a copy of VALUE. False if there is no memory. */
bool inodes_add(struct inodes **table, const struct stat *file, const void *value, size_t size);

const void *inodes_find(struct inodes *const *table, const struct stat *file);
void inodes_free(struct inodes **table);
