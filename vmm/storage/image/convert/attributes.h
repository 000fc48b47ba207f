/* Reads and writes extended attributes, including file capabilities and access control lists. */
#pragma once

#include <archive_entry.h>

#include "ext4.h"

int attributes_write(ext2_filsys fs, ext2_ino_t number, mode_t mode, struct archive_entry *entry,
		     struct error *err);
errcode_t attributes_read(ext2_filsys fs, ext2_ino_t number, struct archive_entry *entry);
