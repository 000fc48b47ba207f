#include "backlog.h"

#include "fd.h"
#include "pages.h"

int backlog_open(struct backlog *backlog, struct error *err)
{
	*backlog = (struct backlog){ .ring.capacity = SESSION_BACKLOG_BYTES };
	backlog->ring.data = pages_reserve(SESSION_BACKLOG_BYTES, err);
	return backlog->ring.data ? 0 : -1;
}

void backlog_close(struct backlog *backlog)
{
	if (backlog->ring.data)
		munmap(backlog->ring.data, SESSION_BACKLOG_BYTES);
}

static uint64_t end_of(const struct backlog *backlog)
{
	return backlog->start + backlog->ring.used;
}

void backlog_fill(struct backlog *backlog, struct stream *stream)
{
	struct ring *ring = &backlog->ring;

	for (;;) {
		struct iovec fresh = stream_peek(stream);
		size_t spent = backlog->is_read ? backlog->furthest - backlog->start : ring->used;
		size_t size = MIN(fresh.iov_len, ring_free_bytes(ring) + spent);
		size_t dropped = size - MIN(size, ring_free_bytes(ring));

		if (!size)
			break;
		ring_drop(ring, dropped);
		backlog->start += dropped;
		ring_push(ring, fresh.iov_base, size);
		stream_consume(stream, size);
	}
	backlog->is_read = false;
	backlog->furthest = 0;
}

bool backlog_reader_has_all(const struct backlog_reader *reader)
{
	return reader->fd < 0 || reader->offset == end_of(reader->backlog);
}

void backlog_reader_watch(struct backlog_reader *reader, struct pollset *set)
{
	pollset_add(set, backlog_reader_has_all(reader) ? -1 : reader->fd, POLLOUT, &reader->ready);
}

static void write_some(struct backlog_reader *reader)
{
	const struct ring *ring = &reader->backlog->ring;
	size_t skip = reader->offset - reader->backlog->start;
	struct iovec span[2];
	ssize_t size =
		writev(reader->fd, span, (int)ring_span(ring, skip, ring->used - skip, span));

	if (size >= 0)
		reader->offset += (size_t)size;
	else if (errno != EAGAIN)
		fd_close(&reader->fd);
}

void backlog_reader_pump(struct backlog_reader *reader)
{
	struct backlog *backlog = reader->backlog;

	if (reader->fd >= 0 && reader->offset < backlog->start) {
		reader->missed += backlog->start - reader->offset;
		reader->offset = backlog->start;
	}
	if (reader->ready && reader->fd >= 0)
		write_some(reader);
	if (reader->fd < 0)
		return;
	backlog->is_read = true;
	backlog->furthest = MAX(backlog->furthest, reader->offset);
}
