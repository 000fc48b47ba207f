/*
 * Masks secrets in what a server sends over a WebSocket. Each message is masked as a stream of its
 * own. So it is delivered as soon as it is whole, and a value is found across its fragments.
 */
#pragma once

#include "error.h"
#include "frames.h"
#include "mask.h"

struct websocket {
	struct frame_reader reader;
	struct mask_stream message, control; /* a control frame may come between two fragments */
	bool is_in_fragments;
	/* The fragmented message's opcode, until its first fragment has been sent. */
	uint8_t opcode;
};

/* Adds what can be released to OUT, with the secrets of SET masked. */
int websocket_push(struct websocket *websocket, uint64_t set, struct iovec input,
		   struct buffer *out, struct error *err);

/* Drops any unfinished message. */
void websocket_close(struct websocket *websocket);
