/* Formats the attribute security.capability as getcap does. */
#include <cap-ng.h>
#include <linux/capability.h>
#include <string.h>

#include "file.h"
#include "text.h"

static void add_set(char *text, uint64_t set, bool is_effective, const char *flags)
{
	const char *separator = text[0] ? " " : "";

	for (unsigned number = 0; number < 64; number++) {
		if (!(set & BIT(number)))
			continue;
		const char *name = number <= CAP_LAST_CAP ? capng_capability_to_name(number) : NULL;
		if (name)
			text_append(text, CAPABILITIES_TEXT_BYTES, "%scap_%s", separator, name);
		else
			text_append(text, CAPABILITIES_TEXT_BYTES, "%s%u", separator, number);
		separator = ",";
	}
	if (set)
		text_append(text, CAPABILITIES_TEXT_BYTES, "=%s%s", is_effective ? "e" : "", flags);
}

/* Each revision of the attribute extends the one before, so one layout reads them all. */
void capabilities_format(const struct file *file, char text[CAPABILITIES_TEXT_BYTES])
{
	struct vfs_ns_cap_data stored = { 0 };

	text[0] = '\0';
	if (!file->attributes.capabilities.name)
		return;
	if (file->attributes.capabilities.size)
		memcpy(&stored, file->attributes.capabilities.value,
		       MIN(file->attributes.capabilities.size, sizeof(stored)));
	uint64_t permitted = (uint64_t)stored.data[1].permitted << 32 | stored.data[0].permitted;
	uint64_t inherited =
		(uint64_t)stored.data[1].inheritable << 32 | stored.data[0].inheritable;
	bool is_effective = stored.magic_etc & VFS_CAP_FLAGS_EFFECTIVE;
	add_set(text, permitted & inherited, is_effective, "ip");
	add_set(text, permitted & ~inherited, is_effective, "p");
	add_set(text, inherited & ~permitted, is_effective, "i");
	if (!text[0])
		text_append(text, CAPABILITIES_TEXT_BYTES, "=");
	if (stored.rootid)
		text_append(text, CAPABILITIES_TEXT_BYTES, " [rootid=%u]", stored.rootid);
}
