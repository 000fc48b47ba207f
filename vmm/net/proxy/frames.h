/* WebSocket frames (RFC 6455, section 5.2), read from a stream that may arrive in any pieces. */
#pragma once

#include <sys/uio.h>

#include "buffer.h"

/* In a frame's first byte. An opcode of 0 continues a message. */
#define FRAME_FINAL 0x80
#define FRAME_RESERVED 0x70
#define FRAME_OPCODE 0x0f
#define FRAME_CONTROL 0x08

#define FRAME_KEY_BYTES 4

struct frame_reader {
	uint8_t header[2 + sizeof(uint64_t) + FRAME_KEY_BYTES];
	size_t header_size;
	uint64_t offset; /* in the payload */
};

/* A part of a frame's payload. Only an empty frame has an empty one. */
struct frame_part {
	uint8_t flags;	    /* the frame's first byte */
	const uint8_t *key; /* NULL unless a client has masked it */
	uint64_t offset, length;
	const char *data;
	size_t size;
};

/* Takes the next part from INPUT. Returns false once INPUT is used up. */
bool frames_read(struct frame_reader *reader, struct iovec *input, struct frame_part *part);

/* Writes the header of a server's frame, which has no masking key. */
void frames_write_header(struct buffer *out, uint8_t flags, uint64_t length);
