/* A root file system that is put together from entries, one layer after another. */
#pragma once

#include "contents.h"
#include "names.h"

struct root {
	struct ext4 ext4;
	struct names names;
	uint64_t limit_bytes, spent_bytes, entries;
};

/* Gives a regular file's data to contents_add(). */
typedef int root_fill_fn(void *context, struct contents *contents, struct error *err);

int root_begin(struct root *root, int fd, uint64_t limit_bytes, struct error *err);

/* Starts a layer, whose entries may replace, hide and lead through those of earlier ones. */
void root_next_layer(struct root *root);

/* Both fail if BYTES more of input would pass the limit. root_spend() also counts them. */
int root_check_limit(const struct root *root, uint64_t bytes, struct error *err);
int root_spend(struct root *root, uint64_t bytes, struct error *err);

int root_add(struct root *root, struct archive_entry *entry, root_fill_fn *fill, void *context,
	     struct error *err);

/*
 * Handles the entries of an OCI layer that add no file: it applies a whiteout and, like containerd,
 * ignores an entry for the root itself. Returns 1 for those, and 0 for any other.
 */
int root_hide(struct root *root, struct archive_entry *entry, struct error *err);

int root_finish(struct root *root, struct error *err);
