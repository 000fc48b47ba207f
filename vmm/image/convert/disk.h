/* Puts the files of another ext2, ext3 or ext4 file system into a root. */
#pragma once

#include "root.h"

/* Whether a file has the marks of one. */
bool disk_is_ext4(int fd);

/* LAYER, if there is one, holds what a guest has written over FD. */
int disk_add(struct root *root, int fd, const struct layer *layer, struct error *err);
