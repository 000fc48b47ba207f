#include "entry.h"

#include <string.h>

#define LATEST_MS UINT64_C(253402300799999) /* the end of the year 9999 */

static int refuse(struct error *err)
{
	return fail_as(err, VMM_ERROR_GUEST, "the guest's description of a file is malformed");
}

int entry_measure(const struct entry *entry, struct error *err)
{
	return entry->head.text_bytes > sizeof(entry->texts) ? refuse(err)
							     : (int)entry->head.text_bytes;
}

int entry_parse(struct entry *entry, struct error *err)
{
	const struct agent_file_entry *head = &entry->head;
	struct vmm_file_info *info = &entry->info;
	const char **texts[] = { &info->path, &info->owner, &info->group, &info->link };
	size_t at = 0;

	*info = (struct vmm_file_info){ .size = sizeof(*info),
					.mode = head->mode & UINT16_MAX,
					.target_mode = head->target_mode & UINT16_MAX,
					.uid = head->uid,
					.gid = head->gid,
					.size_bytes = MIN(head->size, INT64_MAX),
					.modified_at_ms = MIN(head->modified_at_ms, LATEST_MS),
					.change = head->change };
	FOR_EACH (text, texts) {
		if (!memchr(entry->texts + at, '\0', head->text_bytes - at))
			return refuse(err);
		**text = entry->texts + at;
		at += strlen(**text) + 1;
	}
	return info->path[0] == '/' && info->change <= VMM_CHANGE_RESTAMPED ? 0 : refuse(err);
}
