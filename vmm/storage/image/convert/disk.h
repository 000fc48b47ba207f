/* Puts the files of another ext2, ext3 or ext4 file system into a root. */
#pragma once

#include "root.h"

int disk_add(struct root *root, const struct view *view, struct error *err);
