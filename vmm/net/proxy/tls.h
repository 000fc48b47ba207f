/* TLS between two pairs of buffers. It does no I/O. */
#pragma once

#include <openssl/ssl.h>

#include "buffer.h"
#include "error.h"

struct tls {
	SSL *ssl; /* NULL unless we terminate TLS on this stream */
	struct buffer input, output;
	bool is_ready;	/* the handshake is done */
	bool has_ended; /* the peer has sent close_notify */
};

/* The first starts a client that verifies NAME, and the second a server that poses as NAME. */
int tls_connect(struct tls *tls, const char *name, struct error *err);
int tls_accept(struct tls *tls, const char *name, struct error *err);

/* Decrypts all of RECEIVED, and encrypts the output into SENDING. */
int tls_pump(struct tls *tls, struct buffer *received, struct buffer *sending, struct error *err);

/* Sends close_notify. */
void tls_end(struct tls *tls, struct buffer *sending);

void tls_free(struct tls *tls);
