/* One end of a flow: its socket, the bytes on their way, and any TLS that we speak there. */
#pragma once

#include "tls.h"

#define END_READ_BYTES (128 * KIB)

struct end {
	int socket;
	bool has_datagrams, is_guest;
	bool is_local; /* a Unix socket: to the stack, or to a peer's proxy */
	struct buffer received, sending;
	struct tls tls;
	uint64_t received_bytes, sent_bytes;

	bool has_ended;	   /* nothing more will come */
	bool has_read_eof; /* by the socket's own word, and not just that of TLS */
	bool was_reset;	   /* and that was no orderly end */
	bool is_ending;	   /* nothing more will go, after what waits */
	bool is_shut;	   /* which has gone */
	bool cannot_write; /* it takes nothing any more */
};

/* Where its bytes are to be found and put, once they are plain. */
static inline struct buffer *end_input(struct end *end)
{
	return end->tls.ssl ? &end->tls.input : &end->received;
}

static inline struct buffer *end_output(struct end *end)
{
	return end->tls.ssl ? &end->tls.output : &end->sending;
}

/* What to poll for, given whether there is a use for more input. -1 is not to poll at all. */
int end_awaited_events(const struct end *end, bool wants_input);

/* Acts on what poll() has said. */
void end_read(struct end *end, int events, int reset_flag);

/* Moves bytes through its TLS, if it has that. */
int end_pump_tls(struct end *end, struct error *err);

/* Nothing more will be put in. With TLS, the peer is told whether that was all. */
void end_finish(struct end *end, bool was_all);

void end_write(struct end *end);

/* Its peer will be reset when it is closed, and so not take a part for the whole. */
void end_prepare_reset(const struct end *end);

void end_close(struct end *end);
