/* Makes libarchive read an OCI layer as containerd does, with Go's archive/tar. */
#pragma once

#include <archive_entry.h>

#define TAR_BLOCK 512

/* Rewrites a header so that libarchive reads it as Go does. Any other block is left alone. */
void tar_quirks_fix_header(char block[TAR_BLOCK]);

/* Replaces what Linux cannot store of an entry with what containerd would store. */
void tar_quirks_fix_entry(struct archive_entry *entry);
