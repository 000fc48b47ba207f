/*
 * One end of a stream of bytes, from a descriptor on one side of a link to one on the other.
 *
 * The sender keeps each byte until the receiver has delivered it, and reads no more than a window
 * ahead. That is both the back-pressure and what lets a stream resume on a new connection. It uses
 * more than WIRE_WINDOW only when the receiver has told it of a wider one.
 */
#pragma once

#include "link.h"
#include "ring.h"

struct stream {
	struct wire_header address; /* Its task and its number, for each frame. */
	bool is_sender;
	int fd;	    /* It does not block, and is -1 once it is finished with. */
	bool ready; /* The pollset sets this. */
	bool is_pipe_size_final;

	struct ring window;
	/* How much of a sender's window the receiver is known to have room for. */
	size_t allowance;
	uint64_t delivered; /* The offset of the window's first byte. */
	uint64_t sent;	    /* How much this end has sent, or has acknowledged. */
	uint64_t limit;	    /* The stream is no longer than this. */
	bool sent_last;	    /* END or CLOSE has gone out on this connection. */
	bool refused;	    /* A sender has got CLOSE. */
	bool cut;	    /* A receiver takes no more. */
};

/* As a receiver's descriptor: its owner takes the bytes, by stream_peek() and stream_consume(). */
#define STREAM_BY_HAND (-2)

/* Takes FD. With -1, the stream is over from the start. WINDOW has at least WIRE_WINDOW. */
void stream_open(struct stream *stream, uint32_t task, enum wire_stream number, bool is_sender,
		 int fd, struct iovec window);

void stream_watch(struct stream *stream, struct pollset *set);

/* Moves what it can between the descriptor, the window and the link. */
void stream_pump(struct stream *stream, struct link *link);

/* Takes a frame from the other end. Fails if that end has broken the rules. */
int stream_accept(struct stream *stream, const struct wire_frame *frame, struct error *err);

/* The link has a new connection. */
void stream_resume(struct stream *stream);

/* Ends a sender as soon as it finds nothing to read, or after SIZE more bytes. */
void stream_finish(struct stream *stream, size_t size);

/* Ends a receiver after at most SIZE of the bytes that it holds. What comes later is ignored. */
void stream_cut(struct stream *stream, size_t size);

/* Ends a stream at once. */
void stream_abandon(struct stream *stream);

/* The oldest bytes that a receiver holds, as far as they are in one piece. */
struct iovec stream_peek(const struct stream *stream);
void stream_consume(struct stream *stream, size_t size);

/* How many bytes have entered the window, ever. */
static inline uint64_t stream_reach(const struct stream *stream)
{
	return stream->delivered + stream->window.used;
}

/* For a receiver: it needs nothing more from the sender. */
bool stream_is_complete(const struct stream *stream);

/* For a receiver: all has been delivered, or its reader has gone. */
static inline bool stream_is_over(const struct stream *stream)
{
	return stream->fd == -1;
}
