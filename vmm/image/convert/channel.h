/* The file under a file system of libext2fs's, whose own I/O would open paths and probe devices. */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "blk/layer.h"

/* Expressions worth -1, like fail(), for an errcode_t. */
#define fail_ext4(err, code, what) fail(err, "%s: %s", what, error_message(code))

/*
 * Returns the manager for the next ext2fs_open() or ext2fs_initialize(). With a LAYER over FD, the
 * file system can only be read.
 */
io_manager channel_prepare(int fd, const struct layer *layer);
