#include "holes.h"

#include <errno.h>
#include <unistd.h>

/* Moves to the next data, or to the end, and returns how far that is. */
static uint64_t skip_hole(struct sparse_reader *reader)
{
	off_t from = (off_t)reader->offset, data = lseek(reader->fd, from, SEEK_DATA), end = -1;

	if (data >= 0)
		end = lseek(reader->fd, data, SEEK_HOLE);
	else if (errno == ENXIO)
		data = lseek(reader->fd, 0, SEEK_END);
	data = MAX(data, from);
	lseek(reader->fd, data, SEEK_SET);
	reader->data_end = end > data ? (uint64_t)end : UINT64_MAX;
	return (uint64_t)(data - from);
}

ssize_t sparse_read(struct sparse_reader *reader, void *data, size_t capacity, uint64_t *hole)
{
	*hole = reader->offset == reader->data_end ? skip_hole(reader) : 0;
	reader->offset += *hole;
	ssize_t count = read(reader->fd, data, MIN(capacity, reader->data_end - reader->offset));
	reader->offset += (uint64_t)MAX(count, 0);
	return count;
}
