/* The format is in the kernel's Documentation/filesystems/ext4/directory.rst. */
#include "directories.h"

#include <string.h>

#include "contents.h"

#define LOST_AND_FOUND "lost+found"
#define LEAF_CAPACITY (EXT4_BLOCK_BYTES - sizeof(struct ext2_dir_entry_tail))
#define DOTS_BYTES 24
#define NODE_START 8 /* an empty entry hides the index from older readers */
#define ROOT_START (DOTS_BYTES + sizeof(struct ext2_dx_root_info))
#define INDEX_CAPACITY(start) \
	((EXT4_BLOCK_BYTES - (start) - sizeof(struct ext2_dx_tail)) / sizeof(struct ext2_dx_entry))

struct item {
	const struct name *name;
	ext2_dirhash_t hash;
};

struct writer {
	const struct name *directory;
	struct contents contents;
	uint32_t blocks; /* written so far */
	size_t used;
	struct ext2_dir_entry *last;
	_Alignas(8) char block[EXT4_BLOCK_BYTES];
};

static size_t size_of(const char *text)
{
	return align_up(offsetof(struct ext2_dir_entry, name) + strlen(text), EXT2_DIR_PAD);
}

static void put(struct writer *writer, const char *text, ext2_ino_t inode, uint8_t type)
{
	char *place = writer->block + writer->used;
	struct ext2_dir_entry *entry = writer->last = (void *)place;

	entry->inode = inode;
	entry->rec_len = (uint16_t)size_of(text);
	entry->name_len = (uint16_t)(strlen(text) | (size_t)type << 8);
	memcpy(place + offsetof(struct ext2_dir_entry, name), text, entry->name_len & 0xff);
	writer->used += entry->rec_len;
}

static void put_dots(struct writer *writer)
{
	const struct name *directory = writer->directory;

	put(writer, ".", directory->inode, EXT2_FT_DIR);
	put(writer, "..", (directory->parent ?: directory)->inode, EXT2_FT_DIR);
}

/* The last entry is stretched to the end of the block's CAPACITY. */
static int end_block(struct writer *writer, size_t capacity, struct error *err)
{
	ext2_filsys fs = writer->contents.ext4->fs;

	writer->last->rec_len += (uint16_t)(capacity - writer->used);
	if (capacity == LEAF_CAPACITY)
		ext2fs_initialize_dirent_tail(fs, (void *)(writer->block + capacity));
	if (ext4_check(
		    ext2fs_dir_block_csum_set(fs, writer->directory->inode, (void *)writer->block),
		    err) < 0 ||
	    contents_add(&writer->contents, writer->blocks++ * EXT4_BLOCK_BYTES, writer->block,
			 sizeof(writer->block), err) < 0)
		return -1;
	memset(writer->block, 0, sizeof(writer->block));
	writer->used = 0;
	return 0;
}

static int write_leaves(struct writer *writer, const struct item *items, size_t count,
			struct error *err)
{
	for (const struct item *item = items; item < items + count; item++) {
		if (writer->used + size_of(item->name->text) > LEAF_CAPACITY &&
		    end_block(writer, LEAF_CAPACITY, err) < 0)
			return -1;
		put(writer, item->name->text, item->name->inode, item->name->type);
	}
	return end_block(writer, LEAF_CAPACITY, err);
}

/*
 * Works out where write_leaves() will start each leaf. The low bit marks a hash that continues from
 * the leaf before.
 */
static size_t plan_leaves(const struct item *items, size_t count, struct ext2_dx_entry *leaves)
{
	size_t found = 0, used = LEAF_CAPACITY;

	for (size_t i = 0; i < count; i++) {
		if (used + size_of(items[i].name->text) > LEAF_CAPACITY) {
			leaves[found].hash =
				items[i].hash | (i && items[i - 1].hash == items[i].hash);
			leaves[found].block = (uint32_t)found + 1;
			found++;
			used = 0;
		}
		used += size_of(items[i].name->text);
	}
	return found;
}

/* The counts take the place of the first entry's hash. */
static int end_index(struct writer *writer, size_t start, const struct ext2_dx_entry *entries,
		     size_t count, struct error *err)
{
	const struct ext2_dx_countlimit counts = { (uint16_t)INDEX_CAPACITY(start),
						   (uint16_t)count };

	memcpy(writer->block + start, entries, count * sizeof(*entries));
	memcpy(writer->block + start, &counts, sizeof(counts));
	return end_block(writer, EXT4_BLOCK_BYTES, err);
}

static int compare_hashes(const void *one, const void *other)
{
	const struct item *a = one, *b = other;

	return (a->hash > b->hash) - (a->hash < b->hash) ?: strcmp(a->name->text, b->name->text);
}

/*
 * Writes the root, the leaves, and then any interior nodes. EXT4_MAX_NAMES entries need no more
 * levels than that.
 */
static int write_indexed(struct writer *writer, struct item *items, size_t count, struct error *err)
{
	const size_t per_node = INDEX_CAPACITY(NODE_START);
	const struct ext2_super_block *super = writer->contents.ext4->fs->super;
	AUTO_FREE struct ext2_dx_entry *leaves = calloc(count, sizeof(*leaves));
	struct ext2_dx_entry nodes[INDEX_CAPACITY(ROOT_START)];

	if (!leaves)
		return fail(err, "out of memory");
	for (struct item *item = items; item < items + count; item++)
		ext2fs_dirhash(super->s_def_hash_version, item->name->text,
			       (int)strlen(item->name->text), super->s_hash_seed, &item->hash,
			       NULL);
	qsort(items, count, sizeof(*items), compare_hashes);
	size_t leaf_count = plan_leaves(items, count, leaves), node_count = 0;
	for (size_t i = 0; leaf_count > ARRAY_LEN(nodes) && i < leaf_count; i += per_node) {
		nodes[node_count] =
			(struct ext2_dx_entry){ leaves[i].hash,
						(uint32_t)(1 + leaf_count + node_count) };
		node_count++;
	}

	const struct ext2_dx_root_info info = { .hash_version = super->s_def_hash_version,
						.info_length = sizeof(info),
						.indirect_levels = node_count > 0 };
	writer->contents.inode.i_flags |= EXT2_INDEX_FL;
	put_dots(writer);
	memcpy(writer->block + DOTS_BYTES, &info, sizeof(info));
	if (end_index(writer, ROOT_START, node_count ? nodes : leaves, node_count ?: leaf_count,
		      err) < 0 ||
	    write_leaves(writer, items, count, err) < 0)
		return -1;
	for (size_t i = 0; i < node_count * per_node; i += per_node) {
		put(writer, "", 0, 0);
		if (end_index(writer, NODE_START, leaves + i, MIN(per_node, leaf_count - i), err) <
		    0)
			return -1;
	}
	return 0;
}

static int write_one(struct ext4 *ext4, const struct name *directory, struct name **children,
		     size_t count, struct error *err)
{
	static struct writer writer;
	AUTO_FREE struct item *items = calloc(count + 1, sizeof(*items));
	size_t bytes = DOTS_BYTES, links = 2;

	if (!items)
		return fail(err, "out of memory");
	for (size_t i = 0; i < count; i++) {
		items[i].name = children[i];
		bytes += size_of(children[i]->text);
		links += children[i]->type == EXT2_FT_DIR;
	}
	writer = (struct writer){ .directory = directory };
	if (contents_begin(&writer.contents, ext4, directory->inode, err) < 0)
		return -1;
	if (bytes <= LEAF_CAPACITY)
		put_dots(&writer);
	if ((bytes <= LEAF_CAPACITY ? write_leaves(&writer, items, count, err)
				    : write_indexed(&writer, items, count, err)) < 0)
		return -1;
	/* In ext4, a count of 1 means that a directory has too many links to count. */
	writer.contents.inode.i_links_count = links > EXT2_LINK_MAX ? 1 : (uint16_t)links;
	return contents_end(&writer.contents, writer.blocks * EXT4_BLOCK_BYTES, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int write_all(struct ext4 *ext4, const struct name *directory, struct error *err)
{
	size_t count;
	AUTO_FREE struct name **children = names_list(directory, &count, err);

	if (!children || write_one(ext4, directory, children, count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (children[i]->type == EXT2_FT_DIR && write_all(ext4, children[i], err) < 0)
			return -1;
	return 0;
}

int directories_write(struct names *names, struct error *err)
{
	if (!names_child(names->root, LOST_AND_FOUND) &&
	    !names_add_directory(names, names->root, LOST_AND_FOUND, 0700, err))
		return -1;
	return write_all(names->ext4, names->root, err);
}
