/* A guest's description of one of its files, as libvmm reads it. */
#include "entry.h"

#include "fuzz.h"

void fuzz_one(struct input *input)
{
	static struct entry entry;

	take_into(input, &entry.head, sizeof(entry.head));
	int size = entry_measure(&entry, &problem);
	if (size < 0)
		return;
	memset(entry.texts, 'x', sizeof(entry.texts));
	take_into(input, entry.texts, (size_t)size);
	if (entry_parse(&entry, &problem) < 0)
		return;
	const char *texts[] = { entry.info.path, entry.info.owner, entry.info.group,
				entry.info.link };
	FOR_EACH (text, texts)
		HOLDS(*text >= entry.texts && *text + strlen(*text) < entry.texts + size);
	HOLDS(entry.info.path[0] == '/' && entry.info.size_bytes <= INT64_MAX);
}
