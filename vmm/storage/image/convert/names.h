/*
 * The directory tree of a new file system. It stays in memory until all layers are in, because
 * searching or changing a directory on disk takes time in proportion to its size.
 */
#pragma once

#include <archive_entry.h>

#include "ext4.h"

struct name {
	struct name *parent;
	void *children; /* for tsearch(), by their text */
	ext2_ino_t inode;
	uint16_t layer; /* the latest layer that has made it, or anything in it */
	uint16_t swept; /* the latest layer that has hidden its earlier contents */
	uint16_t depth;
	uint8_t type; /* as in a directory entry, such as EXT2_FT_DIR */
	char text[];
};

struct names {
	struct ext4 *ext4;
	struct name *root;
	uint16_t layer;
};

int names_begin(struct names *names, struct ext4 *ext4, struct error *err);

/*
 * Resolves PATH as if the image's root were the only one, so neither ".." nor a symbolic link can
 * leave it. *FOUND is NULL if nothing is there.
 */
int names_find(struct names *names, const char *path, bool follows_last, struct name **found,
	       struct error *err);

/*
 * Like names_find(), but it makes the directories that are missing. Such a directory replaces an
 * earlier layer's file at PATH, as it would in overlayfs. *FOUND is NULL if any other file is in
 * the way.
 */
int names_make_directories(struct names *names, const char *path, struct name **found,
			   struct error *err);

struct name *names_child(const struct name *directory, const char *text);

/* Gives INODE a name that is not taken. The inode's link count must already include it. */
struct name *names_add(struct names *names, struct name *directory, const char *text, uint8_t type,
		       ext2_ino_t inode, struct error *err);

/* Adds a directory that no entry of the archive has described. */
struct name *names_add_directory(struct names *names, struct name *directory, const char *text,
				 mode_t mode, struct error *err);

/* Removes a name, and everything below it. */
int names_remove(struct names *names, struct name *name, struct error *err);

/* Removes what earlier layers have put in DIRECTORY, at any depth. */
int names_sweep(struct names *names, struct name *directory, struct error *err);

/* Returns a directory's children sorted by name, in a NULL-terminated list that is to be freed. */
struct name **names_list(const struct name *directory, size_t *count, struct error *err);
