#include "stream_set.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"

int stream_set_open(struct stream_set *streams, uint32_t task, bool on_host, const int stdio[3],
		    size_t window_bytes, struct error *err)
{
	int ends[2] = { -1, -1 };
	int result = pipe2(ends, O_CLOEXEC | O_NONBLOCK);

	for (int i = 0; i < 3; i++)
		if (stdio[i] >= 0 && fd_set_nonblocking(stdio[i]) < 0)
			result = -1;
	if (result < 0)
		error_set(err, errno, "cannot set up a command's streams");
	streams->signals = ends[on_host];
	streams->window_bytes = window_bytes;
	streams->windows = result < 0 ? NULL : pages_reserve(WIRE_STREAM_COUNT * window_bytes, err);
	for (unsigned number = 0; number < WIRE_STREAM_COUNT; number++) {
		uint8_t *window =
			streams->windows ? streams->windows + number * window_bytes : NULL;

		stream_open(&streams->items[number], task, number,
			    wire_flows_to_host(number) != on_host,
			    number == WIRE_SIGNALS ? ends[!on_host] : stdio[number],
			    (struct iovec){ window, window_bytes });
	}
	return streams->windows ? 0 : -1;
}

void stream_set_close(struct stream_set *streams)
{
	FOR_EACH (stream, streams->items)
		stream_abandon(stream);
	fd_close(&streams->signals);
	if (streams->windows)
		munmap(streams->windows, WIRE_STREAM_COUNT * streams->window_bytes);
	streams->windows = NULL;
}

void stream_set_watch(struct stream_set *streams, struct pollset *set)
{
	FOR_EACH (stream, streams->items)
		stream_watch(stream, set);
}

void stream_set_pump(struct stream_set *streams, struct link *link)
{
	/* Backwards, so that a flood of data does not keep a signal off the link. */
	for (int number = WIRE_STREAM_COUNT - 1; number >= 0; number--)
		stream_pump(&streams->items[number], link);
}

int stream_set_accept(struct stream_set *streams, const struct wire_frame *frame, struct error *err)
{
	if (frame->header.stream >= WIRE_STREAM_COUNT)
		return fail(err, "a frame for stream %u", frame->header.stream);
	return stream_accept(&streams->items[frame->header.stream], frame, err);
}

void stream_set_resume(struct stream_set *streams)
{
	FOR_EACH (stream, streams->items)
		stream_resume(stream);
}
