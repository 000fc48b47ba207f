#include "failures.h"

#include <string.h>

#include "text.h"

bool failures_add(struct failures *failures, const struct error *why)
{
	size_t size = strlen(failures->list);

	if (!failures->count++) {
		failures->first = *why;
		return true;
	}
	if (strlen(failures->first.text) + size + strlen(why->text) < sizeof(failures->list) &&
	    text_append(failures->list, sizeof(failures->list), "; %s", why->text))
		return true;
	failures->list[size] = '\0';
	failures->unlisted++;
	return false;
}

int failures_check(const struct failures *failures, struct error *err)
{
	if (!failures->count)
		return 0;
	*err = failures->first;
	text_append(err->text, sizeof(err->text), "%s", failures->list);
	if (failures->unlisted)
		text_append(err->text, sizeof(err->text), "; and %lu more", failures->unlisted);
	return fail_within(err, "the copy is incomplete: ");
}
