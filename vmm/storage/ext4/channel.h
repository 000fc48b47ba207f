/*
 * The I/O channel through which libext2fs reaches a file. Its own would open paths and probe
 * devices, which a jail forbids.
 */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "view.h"

/* Like fail(), for an errcode_t. */
#define fail_ext4(err, code, what) fail(err, "%s: %s", what, error_message(code))

/* Returns the I/O manager for the next ext2fs_initialize(), which then writes to FD. */
io_manager channel_prepare(int fd);

/* Opens a file system to be read. VIEW must outlast it. */
errcode_t channel_open(const struct view *view, ext2_filsys *fs);

/* Whether a disk has the superblock of ext2, ext3 or ext4. */
bool channel_finds_ext4(const struct view *view);
