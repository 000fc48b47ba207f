/* The rules are those of a Dockerfile's ENV, WORKDIR and ENTRYPOINT. */
#include "inherit.h"

#include <string.h>

#include "text.h"
#include "text_stream.h"
#include "wire.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Returns the last item that sets NAME, since that one counts, or else the end of the list. */
static const char **find(const char **environment, const char *name, size_t size)
{
	const char **found = NULL;

	for (; *environment; environment++)
		if (strncmp(*environment, name, size) == 0 && (*environment)[size] == '=')
			found = environment;
	return found ?: environment;
}

/* Replaces $NAME and ${NAME} if the variable is set. Any other dollar sign stays as it is. */
static char *expand(const char *item, const char **environment)
{
	AUTO_FREE char *text = NULL;
	size_t length;
	AUTO_FCLOSE FILE *out = text_stream_open(&text, &length);

	if (!out)
		return NULL;
	while (*item && length < WIRE_MAX_PAYLOAD) {
		bool has_braces = text_after(item, "${");
		const char *name = item + 1 + has_braces;
		size_t size = *item == '$' ? strspn(name, NAME_CHARACTERS) : 0;
		const char *found = size && (!has_braces || name[size] == '}')
					    ? *find(environment, name, size)
					    : NULL;

		if (!found && size == strlen("PATH") &&
		    text_after(name, has_braces ? "PATH}" : "PATH"))
			found = "PATH=" WIRE_USUAL_PATH;
		if (found)
			fputs(found + size + 1, out);
		else
			fputc(*item, out);
		item = found ? name + size + has_braces : item + 1;
	}
	return ferror(out) ? NULL : strdup(text);
}

static int merge_environment(const char *const *base, const char *const *more, const char ***merged,
			     struct error *err)
{
	const char **all = text_list_join(base, more);
	size_t kept = 0, bytes = 0;

	if (!all)
		return fail(err, "out of memory");
	FOR_EACH_TEXT (item, base)
		kept++;
	FOR_EACH_TEXT (item, more)
		all[kept + (size_t)(item - more)] = NULL;
	FOR_EACH_TEXT (item, more) {
		const char *expanded = expand(*item, all);

		if (!expanded || (bytes += strlen(expanded)) >= WIRE_MAX_PAYLOAD)
			return fail(err, "the environment is too large");
		*find(all, *item, strcspn(*item, "=")) = expanded;
	}
	*merged = all;
	return 0;
}

static const char *descend(const char *above, const char *path)
{
	char *joined;

	if (!path || path[0] == '/')
		return path;
	above = above && strcmp(above, "/") != 0 ? above : "";
	return asprintf(&joined, "%s/%s", above, path) < 0 ? NULL : joined;
}

int inherit_settings(const struct definition *definition, const struct image_settings *base,
		     struct image_settings *settings, struct error *err)
{
	const struct image_settings *given = &definition->settings;
	const char **environment;

	*settings = (struct image_settings){
		.entrypoint = given->entrypoint ?: base->entrypoint,
		.arguments =
			given->arguments || given->entrypoint ? given->arguments : base->arguments,
		.directory = base->directory,
		.user = base->user,
		.kernel = given->kernel ?: base->kernel,
		.init = definition->gives_init ? given->init : base->init,
	};
	if (merge_environment(base->environment, given->environment, &environment, err) < 0)
		return -1;
	settings->environment = environment;
	if (given->user)
		settings->user = expand(given->user, environment);
	if (given->directory)
		settings->directory =
			descend(base->directory, expand(given->directory, environment));
	if ((given->user && !settings->user) || (given->directory && !settings->directory))
		return fail(err, "out of memory");
	return image_check_settings(settings, err);
}
