#include "paths.h"

#include "image.h"
#include "text.h"
#include "tree.h"

const char *paths_keep(struct paths *paths, char *string)
{
	struct error ignored;

	if (string && text_list_append(&paths->strings, string, &ignored) == 0)
		return string;
	free(string);
	return NULL;
}

void paths_make_absolute(struct paths *paths, const char **path)
{
	if (!*path || !**path || **path == '/')
		return;
	const char *absolute = paths_keep(paths, tree_anchor(*path));
	if (absolute)
		*path = absolute;
	else if (!paths->unresolved)
		paths->unresolved = *path;
}

void paths_make_files_absolute(struct paths *paths, struct vmm_config *config)
{
	if (!image_names_kernel(config->kernel))
		paths_make_absolute(paths, &config->kernel);
	paths_make_absolute(paths, &config->initrd);
	paths_make_absolute(paths, &config->rootfs);
	FOR_EACH_TEXT (disk, config->disks)
		paths_make_absolute(paths, (const char **)disk);
}

void paths_free(struct paths *paths)
{
	FOR_EACH_TEXT (string, paths->strings)
		free((void *)*string);
	free((void *)paths->strings);
}
