/* TLS between two pairs of buffers. It does no I/O. */
#pragma once

#include <openssl/ssl.h>

#include "buffer.h"
#include "error.h"

struct tls {
	SSL *ssl; /* NULL if the stream is not opened */
	struct buffer input, output;
	bool is_ready;	/* the handshake is done */
	bool has_ended; /* by the peer's own word */
};

/* As a client that verifies NAME, or as a server that poses as it. */
int tls_connect(struct tls *tls, const char *name, struct error *err);
int tls_accept(struct tls *tls, const char *name, struct error *err);

/* Decrypts all of RECEIVED, and encrypts the output into SENDING. */
int tls_pump(struct tls *tls, struct buffer *received, struct buffer *sending, struct error *err);

/* Says that there will be no more output. */
void tls_end(struct tls *tls, struct buffer *sending);

void tls_free(struct tls *tls);
