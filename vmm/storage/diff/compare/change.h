/* A path that differs, and the formats that it can be written in. */
#pragma once

#include "edit.h"
#include "file.h"
#include "git_files.h"

enum aspect {
	ASPECT_TYPE,
	ASPECT_CONTENT,
	ASPECT_TARGET,
	ASPECT_DEVICE,
	ASPECT_MODE,
	ASPECT_OWNER,
	ASPECT_XATTRS,
	ASPECT_CAPABILITIES,
	ASPECT_COUNT,
};

struct change {
	struct comparer *comparer;
	struct change *parent; /* It is NULL for the root. */
	const char *path;      /* In a parent, only the first `path_length` bytes are its own. */
	size_t path_length;
	const struct file *before, *after; /* One of the two may be NULL. */
	uint64_t differs; /* If both exist, a BIT() for each enum aspect that differs. */
	bool is_listed;	  /* Something differs, and the filters select this path. */
	bool is_ours;	  /* The agent has made this change, and nothing else differs. */

	/* inert.c caches a directory's role here. */
	bool has_git_role;
	enum git_role git_role;
};

/* Any member may be NULL. */
struct format {
	/* This is called for each listed change, in the order of strcmp(). */
	void (*write)(const struct change *change);
	/* These are called before and after the entries of each directory, changed or not. */
	void (*enter)(const struct change *change);
	void (*leave)(const struct change *change);
	void (*finish)(struct comparer *comparer, const struct comparer_summary *summary);
	bool shows_ours, counts_blocks, needs_hashes;
};

extern const struct format format_list, format_stat, format_patch, format_json, format_export;

/* walk.c */
void walk(struct comparer *comparer, const struct format *format);

/* agent_changes.c: whether the agent has made this change. */
bool change_is_ours(const struct change *change);

/* list.c: writes a line that says all that has changed. EDIT may be NULL. */
void change_describe(const struct change *change, const struct edit *edit, FILE *out);

/* Whether the bytes of a regular file have come, gone or changed. */
bool change_has_contents(const struct change *change);

/*
 * Finds the lines that differ, or returns false if either file is not text. Both may be NULL. EDIT
 * starts as zero.
 */
bool change_find_edit(const struct file *before, const struct file *after, struct edit *edit);

/* A file that is there but not regular counts as none. */
static inline const struct file *if_regular(const struct file *file)
{
	return file_is(file, S_IFREG) ? file : NULL;
}
