#include "stream.h"

#include <fcntl.h>

#include "fd.h"

#define NO_LIMIT UINT64_MAX
#define USUAL_PIPE_BYTES (64 * KIB)
/* With several frames in a window, both ends can work at once, and other streams get a turn. */
#define FRAMES_PER_WINDOW 4

void stream_open(struct stream *stream, uint32_t task, enum wire_stream number, bool is_sender,
		 int fd, struct iovec window)
{
	*stream = (struct stream){
		.address = { .task = task, .stream = (uint16_t)number },
		.is_sender = is_sender,
		.fd = fd,
		.window = { .data = window.iov_base, .capacity = window.iov_len },
		.allowance = WIRE_WINDOW,
		.limit = NO_LIMIT,
	};
}

struct iovec stream_peek(const struct stream *stream)
{
	struct iovec span[2];

	ring_span(&stream->window, 0, stream->window.used, span);
	return span[0];
}

void stream_consume(struct stream *stream, size_t size)
{
	ring_drop(&stream->window, size);
	stream->delivered += size;
}

void stream_abandon(struct stream *stream)
{
	fd_close(&stream->fd);
	stream->fd = -1;
}

static bool send_frame(const struct stream *stream, struct link *link, enum wire_type type,
		       uint64_t offset, const struct iovec *pieces, unsigned count)
{
	struct wire_header header = stream->address;

	header.type = (uint16_t)type;
	header.offset = offset;
	if (type == WIRE_ACK && stream->window.capacity > WIRE_WINDOW)
		header.value = (uint32_t)stream->window.capacity;
	return link_send(link, header, pieces, count);
}

static size_t room_to_read(const struct stream *stream)
{
	return stream->allowance - stream->window.used;
}

void stream_watch(struct stream *stream, struct pollset *set)
{
	bool wanted = stream->is_sender ? room_to_read(stream) : stream->window.used;

	pollset_add(set, wanted ? stream->fd : -1, stream->is_sender ? POLLIN : POLLOUT,
		    &stream->ready);
}

/* Only a pipe that was full is enlarged, since a user's pipes share a small quota of pages. */
static void widen_pipe(struct stream *stream)
{
	if (!stream->is_pipe_size_final)
		fcntl(stream->fd, F_SETPIPE_SZ, stream->window.capacity);
	stream->is_pipe_size_final = true;
}

static void read_source(struct stream *stream)
{
	struct ring *window = &stream->window;
	bool finishing = stream->limit != NO_LIMIT;
	struct iovec span[2];

	while (stream->fd >= 0 && room_to_read(stream) && (stream->ready || finishing)) {
		size_t room = MIN(room_to_read(stream), stream->limit - stream_reach(stream));
		ssize_t size =
			readv(stream->fd, span, (int)ring_span(window, window->used, room, span));

		if (size >= (ssize_t)USUAL_PIPE_BYTES)
			widen_pipe(stream);
		if (size > 0)
			window->used += (size_t)size;
		else if (size == 0 || errno != EAGAIN || finishing)
			fd_close(&stream->fd);
		stream->ready = false;
	}
}

static void pump_sender(struct stream *stream, struct link *link)
{
	struct iovec span[2];

	read_source(stream);
	while (stream->sent < stream_reach(stream)) {
		size_t size = MIN(stream_reach(stream) - stream->sent,
				  stream->allowance / FRAMES_PER_WINDOW);
		unsigned count =
			ring_span(&stream->window, stream->sent - stream->delivered, size, span);

		if (!send_frame(stream, link, WIRE_DATA, stream->sent, span, count))
			return;
		stream->sent += size;
	}
	if (stream->fd < 0 && !stream->sent_last)
		stream->sent_last = send_frame(stream, link, WIRE_END, stream->sent, NULL, 0);
}

static void write_sink(struct stream *stream)
{
	struct ring *window = &stream->window;
	struct iovec span[2];
	ssize_t size = writev(stream->fd, span, (int)ring_span(window, 0, window->used, span));

	if (size > 0 && (size_t)size < window->used)
		widen_pipe(stream);
	if (size >= 0)
		stream_consume(stream, (size_t)size);
	else if (errno != EAGAIN)
		fd_close(&stream->fd);
}

static void pump_receiver(struct stream *stream, struct link *link)
{
	if (stream->fd >= 0 && stream->window.used)
		write_sink(stream);
	if (stream->delivered == stream->limit)
		stream_abandon(stream);
	else if (stream_is_over(stream) && !stream->sent_last)
		stream->sent_last = send_frame(stream, link, WIRE_CLOSE, 0, NULL, 0);
	if (stream->delivered - stream->sent >= WIRE_WINDOW / FRAMES_PER_WINDOW &&
	    send_frame(stream, link, WIRE_ACK, stream->delivered, NULL, 0))
		stream->sent = stream->delivered;
}

void stream_pump(struct stream *stream, struct link *link)
{
	if (stream->is_sender)
		pump_sender(stream, link);
	else
		pump_receiver(stream, link);
}

static int accept_data(struct stream *stream, const struct wire_frame *frame, struct error *err)
{
	if (frame->header.offset > stream_reach(stream))
		return fail(err, "a gap in a stream");
	size_t repeated = MIN(stream_reach(stream) - frame->header.offset, frame->header.size);
	size_t fresh = frame->header.size - repeated;
	if (fresh > MIN(ring_free_bytes(&stream->window), stream->limit - stream_reach(stream)))
		return fail(err, "data past a stream's window or end");
	ring_push(&stream->window, frame->payload + repeated, fresh);
	return 0;
}

int stream_accept(struct stream *stream, const struct wire_frame *frame, struct error *err)
{
	uint16_t type = frame->header.type;
	uint64_t offset = frame->header.offset;

	if (stream->cut)
		return 0;
	if (!stream->is_sender && type == WIRE_DATA)
		return accept_data(stream, frame, err);
	if (!stream->is_sender && type == WIRE_END && offset == stream_reach(stream)) {
		stream->limit = offset;
	} else if (stream->is_sender && type == WIRE_ACK && offset >= stream->delivered &&
		   offset <= stream_reach(stream)) {
		stream_consume(stream, offset - stream->delivered);
		stream->sent = MAX(stream->sent, offset);
		stream->allowance =
			MAX(stream->allowance, MIN(frame->header.value, stream->window.capacity));
	} else if (stream->is_sender && type == WIRE_CLOSE) {
		fd_close(&stream->fd);
		stream->refused = true;
	} else {
		return fail(err, "a frame of type %u at offset %lu of a stream", type, offset);
	}
	return 0;
}

void stream_resume(struct stream *stream)
{
	/* A receiver's last acknowledgement may be lost, with the sender waiting for it. */
	stream->sent = stream->is_sender ? stream->delivered : 0;
	stream->sent_last = false;
}

void stream_finish(struct stream *stream, size_t size)
{
	stream->limit = stream_reach(stream) + size;
}

void stream_cut(struct stream *stream, size_t size)
{
	stream->window.used = MIN(stream->window.used, size);
	stream->limit = stream_reach(stream);
	stream->cut = true;
}

bool stream_is_complete(const struct stream *stream)
{
	return stream_is_over(stream) || stream->limit != NO_LIMIT;
}
