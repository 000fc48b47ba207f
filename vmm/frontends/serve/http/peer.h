/* One client's connection, with or without TLS. Calls that fail leave the cause in errno. */
#pragma once

#include <openssl/ssl.h>

#include "error.h"

struct peer {
	int fd; /* does not block */
	SSL *tls;
	uint64_t timeout_ms; /* for each write to make progress */
	FILE *out;	     /* after an error, all later writes fail */

	size_t start, end; /* of the unconsumed bytes in `buffer` */
	char buffer[64 * KIB];
};

/* NULL on failure. */
SSL_CTX *peer_prepare_tls(const char *certificate, const char *key, struct error *err);

/* Takes FD. TLS may be NULL. peer_close() must follow, even on failure. */
int peer_open(struct peer *peer, int fd, SSL_CTX *tls, uint64_t timeout_ms);

/*
 * If the client MAY_SEND more, that is drained for a moment, or a TCP reset could discard our last
 * response.
 */
void peer_close(struct peer *peer, bool may_send);

/* Waits until `buffer` has unconsumed bytes. Returns how many, 0 at the end, or -1. */
ssize_t peer_fill(struct peer *peer, uint64_t deadline_ns);

bool peer_has_left(const struct peer *peer);

/* Waits for EVENTS on FD, unless the client leaves. Returns 1, 0 at the deadline, or -1. */
int peer_await(const struct peer *peer, int fd, short events, uint64_t deadline_ns);

/* Writes all of it to an FD that does not block, unless the client leaves. */
int peer_pass_on(const struct peer *peer, int fd, const void *data, size_t size);
