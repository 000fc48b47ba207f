#include "lookup.h"

#include <string.h>

#include "text.h"

#define MAX_LINKS 40 /* as in Linux */

ext2_ino_t lookup_name(const struct file *directory, const char *name)
{
	ext2_ino_t number;

	if (!file_is(directory, S_IFDIR) || ext2fs_lookup(directory->side->fs, directory->number,
							  name, (int)strlen(name), NULL, &number))
		return 0;
	return number;
}

bool lookup_open(struct side *side, const char *path, struct file *file)
{
	AUTO_FREE char *names = must_have(strdup(path));
	char *rest;

	file_open(file, side, EXT2_ROOT_INO);
	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		ext2_ino_t number = lookup_name(file, name);

		file_close(file);
		*file = (struct file){ 0 };
		if (!number)
			return false;
		file_open(file, side, number);
	}
	return true;
}

static char *read_link(struct side *side, const char *path)
{
	AUTO_CLOSE_FILE struct file file;

	return lookup_open(side, path, &file) && file_is(&file, S_IFLNK) ? contents_load(&file)
									 : NULL;
}

static void go_up(char *path)
{
	*(strrchr(path, '/') ?: path) = '\0';
}

bool lookup_resolve(struct side *side, const char *path, char resolved[PATH_MAX],
		    lookup_link_fn *on_link, void *context)
{
	AUTO_FREE char *names = must_have(strdup(path));
	char *rest = names;
	unsigned links = 0;

	resolved[0] = '\0';
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (strcmp(name, "..") == 0)
			go_up(resolved);
		if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if (!text_append(resolved, PATH_MAX, "/%s", name))
			return false;
		AUTO_FREE char *target = read_link(side, resolved);
		char *spliced;

		if (!target)
			continue;
		if (++links > MAX_LINKS)
			return false;
		if (on_link)
			on_link(context, resolved, !rest || !rest[strspn(rest, "/")]);
		go_up(resolved);
		if (*target == '/')
			resolved[0] = '\0';
		must_have(asprintf(&spliced, "%s/%s", target, rest ?: "") < 0 ? NULL : spliced);
		free(names);
		names = rest = spliced;
	}
	return true;
}
