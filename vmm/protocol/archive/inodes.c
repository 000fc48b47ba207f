#include "inodes.h"

#include <search.h>
#include <string.h>

struct item {
	uint64_t key[2];
	uint8_t value[];
};

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct item));
}

bool inodes_add(struct inodes **table, const struct stat *file, const void *value, size_t size)
{
	struct item *item = malloc(sizeof(*item) + size);

	if (!item)
		return false;
	*item = (struct item){ { file->st_dev, file->st_ino } };
	memcpy(item->value, value, size);
	struct item **kept = tsearch(item, (void **)table, compare);
	if (!kept || *kept != item)
		free(item);
	return kept;
}

const void *inodes_find(struct inodes *const *table, const struct stat *file)
{
	const struct item wanted = { { file->st_dev, file->st_ino } };
	struct item **found = tfind(&wanted, (void *const *)table, compare);

	return found ? (*found)->value : NULL;
}

void inodes_free(struct inodes **table)
{
	tdestroy(*table, free);
	*table = NULL;
}
