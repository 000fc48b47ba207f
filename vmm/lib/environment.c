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

static void add(const char *const *names, const char *const *given, struct environment *lent,
		size_t *count)
{
	FOR_EACH_TEXT (name, names) {
		size_t size = strcspn(*name, "@");
		const char *item =
			find(given, *name, size) ?: find((const char *const *)environ, *name, size);

		if (item && *count < ENVIRONMENT_MAX)
			lent->items[(*count)++] = item;
	}
}

void environment_lend(struct request *request, const struct vmm_config *options,
		      struct environment *lent)
{
	size_t count = 0;

	if (request_wants_gateway(options)) {
		add(request_host_variables, request->config.host_environment, lent, &count);
		add(options->secrets, request->config.host_environment, lent, &count);
	}
	lent->items[count] = NULL;
	request->config.host_environment = count ? lent->items : NULL;
}
