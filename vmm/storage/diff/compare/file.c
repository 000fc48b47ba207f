/* Reads an inode, and maps its data as Linux would. */
#include "file.h"

#include <limits.h>
#include <string.h>

static const struct {
	mode_t type;
	const char *name;
} types[] = {
	{ S_IFREG, "file" },	     { S_IFDIR, "directory" },
	{ S_IFLNK, "symlink" },	     { S_IFCHR, "character-device" },
	{ S_IFBLK, "block-device" }, { S_IFIFO, "fifo" },
	{ S_IFSOCK, "socket" },
};

#define UNKNOWN_TYPE "unknown"

const char *file_type(const struct file *file)
{
	FOR_EACH (known, types)
		if (file_is(file, known->type))
			return known->name;
	return UNKNOWN_TYPE;
}

struct mapping {
	struct file *file;
	blk64_t next;  /* No run may start before this block of the file. */
	blk64_t spent; /* How many of the disk's blocks the file has used so far. */
	errcode_t code;
};

static bool is_on_disk(ext2_filsys fs, blk64_t first, uint64_t count)
{
	return count && range_fits(first, count, ext2fs_blocks_count(fs->super));
}

static errcode_t add_index(struct mapping *mapping, blk64_t block)
{
	const struct side *side = mapping->file->side;

	if (!is_on_disk(side->fs, block, 1) || !is_on_disk(side->fs, mapping->spent++, 1))
		return EXT2_ET_BAD_BLOCK_NUM;
	blocks_claim(side, block * side->fs->blocksize, side->fs->blocksize);
	return 0;
}

/*
 * Blocks that are only reserved, or lie past the end, are no part of the file. libext2fs would find
 * names in those of a directory, and Linux would not.
 */
static errcode_t add_run(struct mapping *mapping, const struct ext2fs_extent *extent)
{
	struct file *file = mapping->file;
	ext2_filsys fs = file->side->fs;
	struct run run = { extent->e_lblk * fs->blocksize, extent->e_pblk * fs->blocksize,
			   (uint64_t)extent->e_len * fs->blocksize };
	struct run *last = file->run_count ? &file->runs[file->run_count - 1] : NULL;
	bool is_reserved = extent->e_flags & EXT2_EXTENT_FLAGS_UNINIT;

	if (extent->e_lblk < mapping->next || !is_on_disk(fs, extent->e_pblk, extent->e_len) ||
	    !is_on_disk(fs, mapping->spent, extent->e_len))
		return EXT2_ET_BAD_BLOCK_NUM;
	mapping->next = extent->e_lblk + extent->e_len;
	mapping->spent += extent->e_len;
	if (S_ISDIR(file->mode) && (is_reserved || !range_fits(run.at, run.size, file->size)))
		return EXT2_ET_DIR_CORRUPTED;
	if (is_reserved || run.at >= file->size)
		return 0;
	run.size = MIN(run.size, file->size - run.at);
	blocks_claim(file->side, run.from, run.size);
	if (last && last->at + last->size == run.at && last->from + last->size == run.from) {
		last->size += run.size;
		return 0;
	}
	file->runs = must_grow(file->runs, file->run_count, sizeof(run));
	file->runs[file->run_count++] = run;
	return 0;
}

/* Linux finds a block by the keys of the index, so no extent may lie outside those around it. */
static errcode_t map_extents(struct mapping *mapping, struct ext2_inode *inode)
{
	ext2_extent_handle_t handle;
	struct ext2fs_extent extent, parent = { .e_flags = EXT2_EXTENT_FLAGS_LEAF };
	errcode_t code =
		ext2fs_extent_open2(mapping->file->side->fs, mapping->file->number, inode, &handle);

	if (code)
		return code;
	for (int step = EXT2_EXTENT_ROOT;
	     !code && !(code = ext2fs_extent_get(handle, step, &extent)); step = EXT2_EXTENT_NEXT) {
		if (extent.e_flags & EXT2_EXTENT_FLAGS_SECOND_VISIT)
			continue;
		if (!(parent.e_flags & EXT2_EXTENT_FLAGS_LEAF) && extent.e_lblk < parent.e_lblk)
			code = EXT2_ET_EXTENT_INDEX_BAD;
		else if (extent.e_flags & EXT2_EXTENT_FLAGS_LEAF)
			code = add_run(mapping, &extent);
		else
			code = extent.e_lblk < mapping->next ? EXT2_ET_EXTENT_INDEX_BAD
							     : add_index(mapping, extent.e_pblk);
		parent = extent;
	}
	ext2fs_extent_free(handle);
	return code == EXT2_ET_EXTENT_NO_NEXT ? 0 : code;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int map_block(ext2_filsys fs, blk64_t *block, e2_blkcnt_t index, blk64_t holder, int place,
		     void *context)
{
	struct mapping *mapping = context;
	const struct ext2fs_extent extent = { .e_pblk = *block,
					      .e_lblk = (blk64_t)index,
					      .e_len = 1 };

	(void)fs, (void)holder, (void)place;
	mapping->code = index < 0 ? add_index(mapping, *block) : add_run(mapping, &extent);
	return mapping->code ? BLOCK_ABORT : 0;
}

static errcode_t read_inside(struct file *file, struct ext2_inode *inode)
{
	ext2_filsys fs = file->side->fs;
	size_t size = sizeof(inode->i_block);
	bool is_long = inode->i_flags & EXT4_INLINE_DATA_FL;
	errcode_t code = is_long ? ext2fs_inline_data_size(fs, file->number, &size) : 0;

	if (code)
		return code;
	/* Linux reads zeros between the end of the inline data and the size. */
	if (file->size > MAX(size, fs->blocksize) || (!is_long && inode->i_flags & EXT4_EXTENTS_FL))
		return EXT2_ET_INODE_CORRUPTED;
	file->inside = must_have(calloc(1, MAX(size, file->size)));
	memcpy(file->inside, inode->i_block, sizeof(inode->i_block));
	return is_long ? ext2fs_inline_data_get(fs, file->number, inode, file->inside, NULL) : 0;
}

static errcode_t find_data(struct file *file, struct ext2_inode *inode)
{
	struct mapping mapping = { .file = file };

	file->size = EXT2_I_SIZE(inode);
	if (file->size > INT64_MAX ||
	    (S_ISLNK(file->mode) && (!file->size || file->size >= PATH_MAX)))
		return EXT2_ET_INODE_CORRUPTED;
	if (inode->i_flags & EXT4_INLINE_DATA_FL || ext2fs_is_fast_symlink(inode))
		return read_inside(file, inode);
	if (inode->i_flags & EXT4_EXTENTS_FL)
		return map_extents(&mapping, inode);
	return ext2fs_block_iterate3(file->side->fs, file->number, BLOCK_FLAG_READ_ONLY, NULL,
				     map_block, &mapping)
		       ?: mapping.code;
}

static errcode_t describe(struct file *file, struct ext2_inode_large *large)
{
	ext2_filsys fs = file->side->fs;
	struct ext2_inode *inode = EXT2_INODE(large);
	errcode_t code =
		ext2fs_read_inode_full(fs, file->number, inode, EXT2_INODE_SIZE(fs->super));

	if (code)
		return code;
	file->mode = inode->i_mode;
	file->modified_s = (int32_t)inode->i_mtime;
	file->uid = inode_uid(*inode) & UINT32_MAX;
	file->gid = inode_gid(*inode) & UINT32_MAX;
	if (!inode->i_links_count || strcmp(file_type(file), UNKNOWN_TYPE) == 0)
		return EXT2_ET_INODE_CORRUPTED;
	if (file_is_device(file)) {
		/* The older form, with a byte for each number, is the same in its low bits. */
		uint32_t device =
			inode->i_block[0] ? inode->i_block[0] & 0xffff : inode->i_block[1];

		file->major = device >> 8 & 0xfff;
		file->minor = (device & 0xff) | (device >> 20) << 8;
	}
	if (file_has_contents(file) || S_ISDIR(file->mode))
		code = find_data(file, inode);
	return code ?: attributes_read(&file->attributes, file->side, file->number, large);
}

errcode_t file_open(struct file *file, struct side *side, ext2_ino_t number)
{
	static union {
		struct ext2_inode_large large;
		char bytes[EXT2_MAX_BLOCK_SIZE];
	} inode;

	*file = (struct file){ .side = side, .number = number };
	memset(&inode.large, 0, sizeof(inode.large));
	errcode_t code = describe(file, &inode.large);
	if (code) {
		file_close(file);
		*file = (struct file){ .side = side, .number = number, .damage = code };
	}
	return code;
}

void file_close(struct file *file)
{
	free(file->runs);
	free(file->inside);
	attributes_free(&file->attributes);
}
