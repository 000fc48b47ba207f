#include "git_files.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "text.h"

/* The names are from gitrepository-layout(5). A star stands for any start or any end. */
static const struct {
	enum git_role parent;
	const char *name;
	mode_t type;
	enum git_role role;
} known[] = {
	{ GIT_REPOSITORY, "HEAD", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "*_HEAD", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "*_EDITMSG", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "*_MSG", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "AUTO_MERGE", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "MERGE_MODE", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "description", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "index", S_IFREG, GIT_INDEX },
	{ GIT_REPOSITORY, "sharedindex.*", S_IFREG, GIT_INDEX },
	{ GIT_REPOSITORY, "packed-refs", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "shallow", S_IFREG, GIT_DATA },
	{ GIT_REPOSITORY, "logs", S_IFDIR, GIT_DATA },
	{ GIT_REPOSITORY, "refs", S_IFDIR, GIT_DATA },
	{ GIT_REPOSITORY, "reftable", S_IFDIR, GIT_DATA },
	{ GIT_REPOSITORY, "lfs", S_IFDIR, GIT_DATA },
	{ GIT_REPOSITORY, "objects", S_IFDIR, GIT_OBJECTS },
	{ GIT_REPOSITORY, "info", S_IFDIR, GIT_INFO },
	{ GIT_REPOSITORY, "modules", S_IFDIR, GIT_MODULES },
	{ GIT_OBJECTS, "info", S_IFDIR, GIT_INFO },
	{ GIT_OBJECTS, "pack", S_IFDIR, GIT_DATA },
	{ GIT_INFO, "exclude", S_IFREG, GIT_DATA },
	{ GIT_INFO, "refs", S_IFREG, GIT_DATA },
	{ GIT_INFO, "packs", S_IFREG, GIT_DATA },
	{ GIT_INFO, "commit-graph", S_IFREG, GIT_DATA },
	{ GIT_INFO, "commit-graphs", S_IFDIR, GIT_DATA },
	{ GIT_MODULES, "*", S_IFDIR, GIT_MODULES },
	{ GIT_DATA, "*", S_IFDIR, GIT_DATA },
	{ GIT_DATA, "*", S_IFREG, GIT_DATA },
};

static bool matches(const char *pattern, const char *name)
{
	size_t fixed = strlen(pattern) - 1, size = strlen(name);

	if (pattern[0] == '*')
		return size >= fixed && !strcmp(name + size - fixed, pattern + 1);
	return pattern[fixed] == '*' ? !strncmp(name, pattern, fixed) : !strcmp(name, pattern);
}

static bool is_ignored_by_hfs(uint32_t code)
{
	return (code >= 0x200c && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
	       (code >= 0x206a && code <= 0x206f) || code == 0xfeff;
}

/*
 * Whether the SIZE bytes at NAME can open WANTED. HFS+ ignores some characters. NTFS ignores dots
 * and spaces at the end, and a colon begins the name of a stream.
 */
static bool can_open(const char *name, size_t size, const char *wanted)
{
	char plain[NAME_MAX + 1];
	size_t length = 0;

	for (size_t at = 0, step; at < size && name[at] != ':' && length < NAME_MAX; at += step) {
		uint32_t code;

		step = text_read_utf8((const uint8_t *)name + at, size - at, &code);
		if (step && is_ignored_by_hfs(code))
			continue;
		plain[length++] = name[at];
		step = 1;
	}
	while (length && (plain[length - 1] == '.' || plain[length - 1] == ' '))
		length--;
	plain[length] = '\0';
	return !strcasecmp(plain, wanted);
}

bool git_is_dot_git(const char *name)
{
	/* To Windows a backslash separates names, and GIT~1 is the short name of .git. */
	for (size_t size;; name += size + 1) {
		size = strcspn(name, "\\");
		if (can_open(name, size, ".git") || can_open(name, size, "git~1"))
			return true;
		if (!name[size])
			return false;
	}
}

bool git_is_repository(bool (*has)(void *context, const char *name), void *context)
{
	return has(context, "HEAD") &&
	       (has(context, "commondir") || (has(context, "objects") && has(context, "refs")));
}

bool git_is_signature(const char *name)
{
	static const char *const signatures[] = { "HEAD", "commondir", "objects", "refs" };

	for (size_t i = 0; i < ARRAY_LEN(signatures); i++)
		if (can_open(name, strlen(name), signatures[i]))
			return true;
	return false;
}

static enum git_role look_up(enum git_role parent, const char *name, mode_t mode)
{
	if (parent == GIT_OUTSIDE)
		return GIT_OUTSIDE;
	if (parent == GIT_OBJECTS && S_ISDIR(mode) && strspn(name, "0123456789abcdef") == 2 &&
	    !name[2])
		return GIT_DATA;
	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (known[i].parent == parent && known[i].type == (mode & S_IFMT) &&
		    matches(known[i].name, name))
			return known[i].role;
	return GIT_CONTROL;
}

enum git_role git_role_of(enum git_role parent, const char *name, mode_t mode, bool is_repository)
{
	enum git_role role = look_up(parent, name, mode);

	if (git_is_dot_git(name))
		return role == GIT_OUTSIDE && S_ISDIR(mode) && !strcmp(name, ".git")
			       ? GIT_REPOSITORY
			       : GIT_CONTROL;
	if (!is_repository)
		return role;
	return role == GIT_OUTSIDE || role == GIT_MODULES ? GIT_REPOSITORY : GIT_CONTROL;
}
