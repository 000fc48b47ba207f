#include "bundle.h"

#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"

int bundle_open(struct bundle *bundle, uint32_t task, bool on_host, const int stdio[3],
		size_t window_bytes, struct error *err)
{
	int ends[2] = { -1, -1 };
	int result = pipe2(ends, O_CLOEXEC | O_NONBLOCK);

	for (int i = 0; i < 3; i++)
		if (stdio[i] >= 0 && fd_set_nonblocking(stdio[i]) < 0)
			result = -1;
	if (result < 0)
		error_set(err, errno, "cannot set up a command's streams");
	bundle->signals = ends[on_host];
	bundle->window_bytes = window_bytes;
	bundle->windows = result < 0 ? NULL : pages_reserve(WIRE_STREAM_COUNT * window_bytes, err);
	for (unsigned number = 0; number < WIRE_STREAM_COUNT; number++) {
		uint8_t *window = bundle->windows ? bundle->windows + number * window_bytes : NULL;

		stream_open(&bundle->streams[number], task, number,
			    wire_flows_to_host(number) != on_host,
			    number == WIRE_SIGNALS ? ends[!on_host] : stdio[number],
			    (struct iovec){ window, window_bytes });
	}
	return bundle->windows ? 0 : -1;
}

void bundle_close(struct bundle *bundle)
{
	FOR_EACH (stream, bundle->streams)
		stream_abandon(stream);
	fd_close(&bundle->signals);
	if (bundle->windows)
		munmap(bundle->windows, WIRE_STREAM_COUNT * bundle->window_bytes);
	bundle->windows = NULL;
}

void bundle_watch(struct bundle *bundle, struct pollset *set)
{
	FOR_EACH (stream, bundle->streams)
		stream_watch(stream, set);
}

void bundle_pump(struct bundle *bundle, struct link *link)
{
	/* Backwards, so that a flood of data does not keep a signal off the link. */
	for (int number = WIRE_STREAM_COUNT - 1; number >= 0; number--)
		stream_pump(&bundle->streams[number], link);
}

int bundle_accept(struct bundle *bundle, const struct wire_frame *frame, struct error *err)
{
	if (frame->header.stream >= WIRE_STREAM_COUNT)
		return fail(err, "a frame for stream %u", frame->header.stream);
	return stream_accept(&bundle->streams[frame->header.stream], frame, err);
}

void bundle_resume(struct bundle *bundle)
{
	FOR_EACH (stream, bundle->streams)
		stream_resume(stream);
}
