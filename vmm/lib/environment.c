#include "environment.h"

#include <string.h>
#include <unistd.h>

static const char *find(const char *const *list, const char *name, size_t size)
{
	FOR_EACH_TEXT (item, list)
		if (strncmp(*item, name, size) == 0 && (*item)[size] == '=')
			return *item;
	return NULL;
}

static void add(const char *const *names, const char *const *given, struct environment *selected,
		size_t *count)
{
	FOR_EACH_TEXT (name, names) {
		size_t size = strcspn(*name, "@");
		const char *item =
			find(given, *name, size) ?: find((const char *const *)environ, *name, size);

		if (item && *count < ENVIRONMENT_MAX)
			selected->items[(*count)++] = item;
	}
}

const char *const *environment_select(const struct vmm_config *options, const char *const *given,
				      struct environment *selected)
{
	size_t count = 0;

	if (config_wants_gateway(options)) {
		add(config_host_variables, given, selected, &count);
		add(options->secrets, given, selected, &count);
	}
	selected->items[count] = NULL;
	return count ? selected->items : NULL;
}
