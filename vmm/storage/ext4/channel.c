#include "channel.h"

#include <fcntl.h>
#include <unistd.h>

struct channel {
	struct struct_io_channel io;
	int fd;
	const struct view *view; /* if set, it is read instead */
};

static struct channel next;

static const struct channel *channel_of(io_channel io)
{
	return CONTAINER_OF(io, struct channel, io);
}

/* In libext2fs, a negative count is in bytes and not in blocks. */
static size_t size_of(io_channel io, int count)
{
	return count < 0 ? -(size_t)count : (size_t)count * (size_t)io->block_size;
}

static errcode_t open_channel(const char *name, int flags, io_channel *opened)
{
	struct channel *channel = malloc(sizeof(*channel));

	(void)name;
	(void)flags;
	if (!channel)
		return ENOMEM;
	*channel = next;
	*opened = &channel->io;
	return 0;
}

static errcode_t close_channel(io_channel io)
{
	if (--io->refcount == 0)
		free(io);
	return 0;
}

static errcode_t set_block_size(io_channel io, int size)
{
	io->block_size = size;
	return 0;
}

static errcode_t read_blocks(io_channel io, unsigned long long block, int count, void *data)
{
	const struct view file = { .image = channel_of(io)->fd, .size = INT64_MAX };
	const struct view *view = channel_of(io)->view ?: &file;

	if (block > view->size / size_of(io, 1) ||
	    !range_fits(block * size_of(io, 1), size_of(io, count), view->size))
		return EXT2_ET_SHORT_READ;
	return view_read(view, block * size_of(io, 1), data, size_of(io, count)) < 0 ? errno : 0;
}

static errcode_t write_blocks(io_channel io, unsigned long long block, int count, const void *data)
{
	off_t offset = (off_t)block * io->block_size;

	for (size_t done = 0, size = size_of(io, count); done < size;) {
		ssize_t written = pwrite(channel_of(io)->fd, (const char *)data + done, size - done,
					 offset + (off_t)done);

		if (written < 0)
			return errno;
		done += (size_t)written;
	}
	return 0;
}

static errcode_t read_low_blocks(io_channel io, unsigned long block, int count, void *data)
{
	return read_blocks(io, block, count, data);
}

static errcode_t write_low_blocks(io_channel io, unsigned long block, int count, const void *data)
{
	return write_blocks(io, block, count, data);
}

/* Where holes cannot be punched, as on NFS before 4.2, zeros replace a deleted file's data. */
static errcode_t discard(io_channel io, unsigned long long block, unsigned long long count)
{
	static char zeros[EXT2_MAX_BLOCK_SIZE];
	errcode_t code = 0;

	if (fallocate(channel_of(io)->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      (off_t)block * io->block_size, (off_t)count * io->block_size) == 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return errno;
	while (count-- && !code)
		code = write_blocks(io, block++, 1, zeros);
	return code;
}

/* There is nothing to do, since the parent syncs the file when it stores it. */
static errcode_t flush(io_channel io)
{
	(void)io;
	return 0;
}

io_manager channel_prepare(int fd)
{
	static struct struct_io_manager manager = {
		.magic = EXT2_ET_MAGIC_IO_MANAGER,
		.name = "vmm",
		.open = open_channel,
		.close = close_channel,
		.set_blksize = set_block_size,
		.read_blk = read_low_blocks,
		.write_blk = write_low_blocks,
		.read_blk64 = read_blocks,
		.write_blk64 = write_blocks,
		.discard = discard,
		.flush = flush,
	};

	next = (struct channel){ .fd = fd,
				 .io = { .magic = EXT2_ET_MAGIC_IO_CHANNEL,
					 .manager = &manager,
					 .block_size = EXT2_MIN_BLOCK_SIZE,
					 .refcount = 1 } };
	return &manager;
}

errcode_t channel_open(const struct view *view, ext2_filsys *fs)
{
	io_manager manager = channel_prepare(-1);

	next.view = view;
	return ext2fs_open("disk", EXT2_FLAG_64BITS, 0, 0, manager, fs);
}

bool channel_finds_ext4(const struct view *view)
{
	struct ext2_super_block super;

	return view_read(view, SUPERBLOCK_OFFSET, &super, sizeof(super)) == 0 &&
	       super.s_magic == EXT2_SUPER_MAGIC && super.s_rev_level <= EXT2_DYNAMIC_REV &&
	       super.s_log_block_size <= EXT2_MAX_BLOCK_LOG_SIZE - EXT2_MIN_BLOCK_LOG_SIZE &&
	       super.s_creator_os == EXT2_OS_LINUX && super.s_inodes_per_group;
}
