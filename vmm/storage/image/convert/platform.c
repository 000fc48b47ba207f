#include "platform.h"

#include <string.h>

#include "text.h"

#define OURS "linux/amd64"

static const char *member(const json_t *platform, const char *key, const char *otherwise)
{
	const char *text = json_string_value(json_object_get(platform, key));

	return text && text[0] ? text : otherwise;
}

/* Writes the platform's name to TEXT, and returns whether this machine can run it. */
static bool name(const json_t *platform, char text[64])
{
	snprintf(text, 64, "%.24s/%.24s", member(platform, "os", "linux"),
		 member(platform, "architecture", "amd64"));
	return strcmp(text, OURS) == 0 || strcmp(text, "linux/x86_64") == 0;
}

static int refuse(const char *offered, struct error *err)
{
	return fail(err, "it is for %s, and this machine runs only " OURS, offered);
}

int platform_check(const json_t *platform, struct error *err)
{
	char text[64];

	return name(platform, text) ? 0 : refuse(text, err);
}

/* A variant above the first needs instructions that this CPU may lack, so the lowest wins. */
json_t *platform_choose(const json_t *descriptors, struct error *err)
{
	const char *best_variant = NULL;
	char offered[256] = "", text[64];
	json_t *best = NULL, *descriptor;
	size_t i;

	json_array_foreach (descriptors, i, descriptor) {
		const json_t *platform = json_object_get(descriptor, "platform");
		const char *variant = platform ? member(platform, "variant", "v1") : "w";

		if (name(platform, text) && (!best || strcmp(variant, best_variant) < 0)) {
			best = descriptor;
			best_variant = variant;
		}
		/* Attestations are for "unknown/unknown". */
		if (!strstr(offered, text) && !strstr(text, "unknown"))
			text_append(offered, sizeof(offered), "%s%s", offered[0] ? ", " : "", text);
	}
	if (!best)
		refuse(offered[0] ? offered : "no platform", err);
	return best;
}
