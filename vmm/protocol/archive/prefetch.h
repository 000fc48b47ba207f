/*
 * Reads ahead across the files of a directory. Linux reads ahead only within a file, so a tree of
 * small files that are not cached would otherwise cost one round trip to the disk for each.
 */
#pragma once

#include <dirent.h>
#include <stddef.h>

/* For one directory. It starts out zeroed. */
struct prefetch {
	DIR *ahead;	  /* A second listing, which is opened once a file is not cached. */
	size_t position;  /* The number of entries that have been read from that listing. */
	size_t next_look; /* The entries before this one need nothing more. */
};

#define AUTO_END_PREFETCH __attribute__((cleanup(prefetch_end)))

/* FILE is entry number POSITION of DIRECTORY, and is about to be read. This is only a hint. */
void prefetch_from(struct prefetch *prefetch, int directory, size_t position, int file);

void prefetch_end(struct prefetch *prefetch);
