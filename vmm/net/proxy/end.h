/*
 * One end of a flow: its socket, its buffered bytes, and the TLS that we terminate there, if any.
 */
#pragma once

#include "tls.h"

#define END_READ_BYTES (128 * KIB)

struct end {
	int socket;
	bool has_datagrams, is_guest;
	bool is_local; /* It is a Unix socket, to the stack or to a peer's proxy. */
	struct buffer received, sending;
	struct tls tls;
	uint64_t received_bytes, sent_bytes;

	bool has_ended;	   /* No more input will come. */
	bool has_read_eof; /* The socket itself has ended, and not only its TLS. */
	bool was_reset;	   /* The input has ended with a reset. */
	bool is_ending;	   /* It will be shut down once `sending` is empty. */
	bool is_shut;	   /* It has been shut down for writing. */
	bool cannot_write; /* The peer accepts no more, so output is dropped. */
};

/* The buffers for its plain text, whether or not it has TLS. */
static inline struct buffer *end_input(struct end *end)
{
	return end->tls.ssl ? &end->tls.input : &end->received;
}

static inline struct buffer *end_output(struct end *end)
{
	return end->tls.ssl ? &end->tls.output : &end->sending;
}

/* Returns the events to poll for, or -1 if the socket should not be polled at all. */
int end_awaited_events(const struct end *end, bool wants_input);

/* Handles the EVENTS that poll() has returned. */
void end_read(struct end *end, int events, int reset_flag);

/* Decrypts its input and encrypts its output, if it has TLS. */
int end_pump_tls(struct end *end, struct error *err);

/* No more output will be added. With TLS, a close_notify is sent only if WAS_ALL. */
void end_finish(struct end *end, bool was_all);

void end_write(struct end *end);

/* Makes close() send a reset, so that the peer does not take a partial stream for a whole one. */
void end_prepare_reset(const struct end *end);

void end_close(struct end *end);
