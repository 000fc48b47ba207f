/*
 * What a secret's host sends over a WebSocket. Each message is masked as a stream of its own, so it
 * is delivered as soon as it is whole, and a value is found across its fragments.
 */
#pragma once

#include "error.h"
#include "frames.h"
#include "mask.h"

struct websocket {
	struct frame_reader reader;
	struct mask_stream message, control; /* a control frame may come between two fragments */
	bool is_in_fragments;
	uint8_t opcode; /* of that message, until the guest has had its first fragment */
};

/* Adds what can go to OUT, with the secrets of SET masked. */
int websocket_push(struct websocket *websocket, uint64_t set, struct iovec input,
		   struct buffer *out, struct error *err);

/* What there is of an unfinished message is lost. */
void websocket_close(struct websocket *websocket);
