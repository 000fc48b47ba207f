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
	struct change *parent; /* NULL for the root */
	const char *path;      /* a parent's goes on with the names below it */
	size_t path_length;
	const struct file *before, *after; /* one may be NULL */
	uint64_t differs;		   /* if neither is, a BIT() for each enum aspect */
	bool is_listed;			   /* something differs, and the filters select it */
	bool is_ours;			   /* the agent has made it, and nothing else differs */

	/* Of a parent, once inert.c has needed it. */
	bool has_git_role;
	enum git_role git_role;
};

/* Any member may be NULL. */
struct format {
	/* For each change that is listed, in the order of strcmp(). */
	void (*write)(const struct change *change);
	/* Around all that is below a directory, whether it has changed or not. */
	void (*enter)(const struct change *change);
	void (*leave)(const struct change *change);
	void (*finish)(struct comparer *comparer, const struct comparer_summary *summary);
	bool shows_ours, counts_blocks, needs_hashes;
};

extern const struct format format_list, format_stat, format_patch, format_json, format_export;

/* walk.c */
void walk(struct comparer *comparer, const struct format *format);

/* agent_changes.c */
bool change_is_ours(const struct change *change);

/* list.c: a line with all that has changed. EDIT is as below, and may be NULL. */
void change_describe(const struct change *change, const struct edit *edit, FILE *out);

/* patch.c: whether the bytes of a regular file have come, gone or changed. */
bool change_has_contents(const struct change *change);

/* Finds the lines that differ, unless either is not text. Both may be NULL. EDIT is zero. */
bool change_find_edit(const struct file *before, const struct file *after, struct edit *edit);

/* A file that is there but not regular counts as none. */
static inline const struct file *if_regular(const struct file *file)
{
	return file_is(file, S_IFREG) ? file : NULL;
}
