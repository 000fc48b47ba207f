/* Where containerd, with Go's archive/tar, reads an OCI layer differently from libarchive. */
#pragma once

#include <archive_entry.h>

#define TAR_BLOCK 512

/* Rewrites a header so that libarchive reads it as Go does. Any other block is left alone. */
void tar_quirks_fix_header(char block[TAR_BLOCK]);

/* Changes what Linux cannot store of an entry into what containerd makes of it. */
void tar_quirks_fix_entry(struct archive_entry *entry);
