/* Frames over a stream socket that does not block, and that may be replaced when it drops. */
#pragma once

#include <sys/uio.h>

#include "error.h"
#include "pollset.h"
#include "wire.h"

struct link {
	int socket; /* -1 while there is no connection */
	bool readable, writable;
	struct link_buffer {
		uint8_t *data;
		size_t start, end;
	} in, out;
};

int link_open(struct link *link, struct error *err);

/* Takes SOCKET, which may be -1, in place of the one before. Partial frames are forgotten. */
void link_attach(struct link *link, int socket);

/* Gives back the memory that large frames have touched, unless part of a frame is waiting. */
void link_trim(struct link *link);

/* Erases what has passed through the buffers. What still waits in them stays. */
void link_erase(struct link *link);

void link_watch(struct link *link, struct pollset *set);

/* Does the reading and writing that the last wait allowed. The connection may drop here. */
void link_pump(struct link *link);

/* 1 with a frame, whose payload lasts until the next pump or trim; 0 if none is whole; or -1. */
int link_receive(struct link *link, struct wire_frame *frame, struct error *err);

/*
 * Sends a frame whose payload is in PIECES, of which there are at most two, and works out its size.
 * False if the link is down or still busy with another; the next wait ends when that changes.
 */
bool link_send(struct link *link, struct wire_header header, const struct iovec *pieces,
	       unsigned count);

/* Sends a frame that has no payload. */
static inline bool link_send_header(struct link *link, struct wire_header header)
{
	return link_send(link, header, NULL, 0);
}
