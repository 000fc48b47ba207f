/*
 * All that the supervisor reads of a disk, which a guest may have written: a few bytes at fixed
 * offsets, which it only compares. tests/fuzz/jail.c fuzzes this.
 */
#pragma once

#include "error.h"

#define MAKE_IMAGE "make an image of it with `vmm image import`, and give that to `--image`"

/* Fails if the file's format is not a raw disk's. The error's text follows the file's name. */
int disk_magic_check(int fd, bool is_root, struct error *err);

/* Whether it holds an ext4 whose last writer crashed. Such a one must replay its journal. */
bool disk_magic_needs_recovery(int fd);
