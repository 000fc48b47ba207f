/* Converts between ext4 inodes and libarchive's description of a file. */
#pragma once

#include <archive_entry.h>
#include <limits.h>

#include "ext4.h"

/*
 * Writes an inode, except the contents of a regular file or a directory. *NUMBER is 0 for a new
 * inode, or is an existing directory whose metadata is replaced.
 */
int inode_write(struct ext4 *ext4, struct archive_entry *entry, ext2_ino_t *number,
		struct error *err);

/*
 * Adds a hard link to an inode that is not a directory. The inode takes the owner, mode, time and
 * attributes of the new ENTRY.
 */
int inode_add_link(struct ext4 *ext4, ext2_ino_t number, struct archive_entry *entry,
		   struct error *err);

/* Dropping the last link erases the inode and its data, which leaves no trace in the file. */
int inode_drop_link(struct ext4 *ext4, ext2_ino_t number, struct error *err);

/*
 * These two also work on an untrusted file system. inode_describe() fills in all but the name and
 * the contents.
 */
errcode_t inode_describe(ext2_filsys fs, ext2_ino_t number, struct archive_entry *entry);
errcode_t inode_read_target(ext2_filsys fs, ext2_ino_t number, char target[PATH_MAX]);
