/* Writes the "newc" archives that Linux unpacks as its first root. */
#pragma once

#include <sys/types.h>

struct cpio_entry {
	const char *name;
	mode_t mode;
	dev_t device;
	int contents; /* a file to copy, if MODE says that the entry is a regular one */
};

/* Returns the archive's size, which is a multiple of four, or -1 with errno. */
off_t cpio_write(int archive, const struct cpio_entry *entries, size_t count);
