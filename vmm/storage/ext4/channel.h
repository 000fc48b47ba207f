/* The file under a file system of libext2fs's, whose own I/O would open paths and probe devices. */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "view.h"

/* Expressions worth -1, like fail(), for an errcode_t. */
#define fail_ext4(err, code, what) fail(err, "%s: %s", what, error_message(code))

/* Returns the manager for the next ext2fs_initialize(), of a file system that is written to FD. */
io_manager channel_prepare(int fd);

/* Opens a file system to be read. VIEW must outlast it. */
errcode_t channel_open(const struct view *view, ext2_filsys *fs);

/* Whether a disk has the marks of ext2, ext3 or ext4. */
bool channel_finds_ext4(const struct view *view);
