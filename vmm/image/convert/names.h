/*
 * The names of a new file system. They stay in memory until all layers are in, because to search
 * or change a directory on disk takes as long as the directory is.
 */
#pragma once

#include <archive_entry.h>

#include "ext4.h"

struct name {
	struct name *parent;
	void *children; /* for tsearch(), by their text */
	ext2_ino_t inode;
	uint16_t layer; /* the latest that has made it, or anything in it */
	uint16_t swept; /* the latest that has hidden all that earlier ones put in it */
	uint16_t depth;
	uint8_t type; /* as in a directory entry: EXT2_FT_DIR, for one */
	char text[];
};

struct names {
	struct ext4 *ext4;
	struct name *root;
	uint16_t layer;
};

enum names_search {
	NAMES_FIND, /* follows the symbolic links of earlier layers */
	NAMES_MAKE, /* likewise, and makes the directories that are missing */
	NAMES_FIND_PLAINLY,
};

int names_begin(struct names *names, struct ext4 *ext4, struct error *err);

/* Goes from the root along PATH. *FOUND is NULL if nothing is there. */
int names_search(struct names *names, const char *path, enum names_search how, struct name **found,
		 struct error *err);

struct name *names_child(const struct name *directory, const char *text);

/* Gives INODE a name that is free. It already counts the link. */
struct name *names_add(struct names *names, struct name *directory, const char *text, uint8_t type,
		       ext2_ino_t inode, struct error *err);

/* For a directory that no entry has described. */
struct name *names_add_directory(struct names *names, struct name *directory, const char *text,
				 mode_t mode, struct error *err);

/* With all that is in it. */
int names_remove(struct names *names, struct name *name, struct error *err);

/* Removes what earlier layers have put in DIRECTORY, at any depth. */
int names_sweep(struct names *names, struct name *directory, struct error *err);

/* A directory's children in the order of their text, and then NULL. To be freed. */
struct name **names_list(const struct name *directory, size_t *count, struct error *err);
