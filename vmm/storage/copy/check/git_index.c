#include "git_index.h"

#include <string.h>

#include "git_files.h"

#define HEADER_BYTES 12
#define STAT_BYTES 40
#define FLAG_EXTENDED 0x4000
#define LENGTH_MASK 0xfff

static uint32_t big_endian(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | *bytes++;
	return value;
}

static uint32_t flags_of(const struct git_index *index)
{
	return big_endian(index->fields + STAT_BYTES + index->hash_bytes, 2);
}

/* A split index has entries with no path, which stand for those of the shared one. */
static bool is_in_working_tree(const char *path)
{
	char names[PATH_MAX], *rest = names;

	memcpy(names, path, strlen(path) + 1);
	for (const char *name; path[0] && (name = strsep(&rest, "/"));)
		if (!name[0] || !strcmp(name, ".") || !strcmp(name, "..") || git_is_dot_git(name))
			return false;
	return true;
}

static void begin_entry(struct git_index *index)
{
	index->state = index->entries_left-- ? INDEX_FIELDS : INDEX_EXTENSIONS;
	index->offset = index->prefix_cut = 0;
}

static bool take_header(struct git_index *index, uint8_t byte)
{
	index->fields[index->offset - 1] = byte;
	if (index->offset < HEADER_BYTES)
		return true;
	index->version = big_endian(index->fields + 4, 4);
	index->entries_left = big_endian(index->fields + 8, 4);
	begin_entry(index);
	return !memcmp(index->fields, "DIRC", 4) && index->version >= 2 && index->version <= 4;
}

static bool take_fields(struct git_index *index, uint8_t byte)
{
	size_t usual = STAT_BYTES + index->hash_bytes + 2;

	index->fields[index->offset - 1] = byte;
	if (index->offset < usual || (flags_of(index) & FLAG_EXTENDED && index->offset < usual + 2))
		return true;
	index->state = index->version == 4 ? INDEX_PREFIX : INDEX_PATH;
	if (index->version < 4)
		index->path_length = 0;
	return true;
}

/* In version 4, a path starts with the last one, less this many bytes. */
static bool take_prefix(struct git_index *index, uint8_t byte)
{
	index->prefix_cut += byte & 0x7f;
	if (index->prefix_cut > index->path_length)
		return false;
	if (byte & 0x80) {
		index->prefix_cut = (index->prefix_cut + 1) << 7;
	} else {
		index->path_length -= index->prefix_cut;
		index->state = INDEX_PATH;
	}
	return true;
}

static bool take_padding(struct git_index *index)
{
	index->state = INDEX_PADDING;
	if (index->version == 4 || index->offset % 8 == 0)
		begin_entry(index);
	return true;
}

static bool take_path(struct git_index *index, uint8_t byte)
{
	index->path[index->path_length] = (char)byte;
	if (byte)
		return ++index->path_length < LENGTH_MASK;
	return index->path_length == (flags_of(index) & LENGTH_MASK) &&
	       is_in_working_tree(index->path) && take_padding(index);
}

static bool take(struct git_index *index, uint8_t byte)
{
	index->offset++;
	switch (index->state) {
	case INDEX_HEADER:
		return take_header(index, byte);
	case INDEX_FIELDS:
		return take_fields(index, byte);
	case INDEX_PREFIX:
		return take_prefix(index, byte);
	case INDEX_PATH:
		return take_path(index, byte);
	default:
		return take_padding(index);
	}
}

void git_index_begin(struct git_index *index, size_t hash_bytes)
{
	memset(index, 0, offsetof(struct git_index, path));
	index->hash_bytes = hash_bytes;
}

void git_index_add(struct git_index *index, const uint8_t *data, size_t size)
{
	size_t fresh = MIN(size, sizeof(index->tail)), kept = sizeof(index->tail) - fresh;

	for (size_t i = 0; i < size && index->state < INDEX_EXTENSIONS; i++)
		if (!take(index, data[i]))
			index->state = INDEX_REFUSED;
	memmove(index->tail, index->tail + fresh, kept);
	memcpy(index->tail + kept, data + size - fresh, fresh);
}

/* The extension EOIE, which Git seeks at the end, can have it read entries from anywhere else. */
bool git_index_is_safe(const struct git_index *index)
{
	return index->state == INDEX_EXTENSIONS &&
	       !memmem(index->tail, sizeof(index->tail), "EOIE", 4);
}
