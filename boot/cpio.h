/* Writes the "newc" archives that Linux unpacks as its first root. */
#pragma once

#include <sys/types.h>

struct cpio_entry {
	const char *name;
	mode_t mode;
	dev_t device;
	int contents; /* a file to copy, if MODE says that the entry is a regular one */
};

/* Adds an entry, or returns -1 with errno. Linux needs no trailer unless there are hard links. */
int cpio_write(int archive, const struct cpio_entry *entry);

/* Writes only the header of an entry, and returns the size of the contents that must follow. */
off_t cpio_write_header(int archive, const struct cpio_entry *entry);
