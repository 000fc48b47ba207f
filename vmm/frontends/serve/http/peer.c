#include "peer.h"

#include <limits.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"

#define LINGER_MS 2000

static const char *tls_reason(void)
{
	unsigned long first = ERR_peek_error();

	return ERR_SYSTEM_ERROR(first) ? strerror(ERR_GET_REASON(first))
				       : ERR_reason_error_string(first) ?: "it is not PEM";
}

SSL_CTX *peer_prepare_tls(const char *certificate, const char *key, struct error *err)
{
	SSL_CTX *tls = SSL_CTX_new(TLS_server_method());

	if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION)) {
		error_set(err, 0, "cannot set up TLS: %s", tls_reason());
	} else if (SSL_CTX_use_certificate_chain_file(tls, certificate) != 1) {
		error_set(err, 0, "cannot use %s as a certificate in PEM: %s", certificate,
			  tls_reason());
	} else if (SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) != 1 ||
		   SSL_CTX_check_private_key(tls) != 1) {
		error_set(err, 0, "cannot use %s as the key of %s: %s", key, certificate,
			  tls_reason());
	} else {
		SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
		SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
		SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
		return tls;
	}
	SSL_CTX_free(tls);
	return NULL;
}

static int poll_until(struct pollfd *wanted, nfds_t count, uint64_t deadline_ns)
{
	uint64_t left_ms = clock_left_ns(deadline_ns) / NS_PER_MS;

	return (int)TEMP_FAILURE_RETRY(
		poll(wanted, count, left_ms < INT_MAX ? (int)left_ms + (deadline_ns != 0) : -1));
}

/* Makes one attempt. If it would block, *WANTED gets the events to wait for. */
static ssize_t move_once(struct peer *peer, bool is_write, void *data, size_t size, short *wanted)
{
	if (!peer->tls) {
		ssize_t moved = is_write ? send(peer->fd, data, size, MSG_NOSIGNAL)
					 : recv(peer->fd, data, size, 0);

		*wanted = (short)(moved >= 0 || errno != EAGAIN ? 0 : is_write ? POLLOUT : POLLIN);
		return moved;
	}
	ERR_clear_error();
	int capped = (int)MIN(size, INT_MAX);
	int moved =
		is_write ? SSL_write(peer->tls, data, capped) : SSL_read(peer->tls, data, capped);
	int why = SSL_get_error(peer->tls, moved);
	*wanted = (short)(why == SSL_ERROR_WANT_READ	? POLLIN
			  : why == SSL_ERROR_WANT_WRITE ? POLLOUT
							: 0);
	errno = ECONNRESET;
	return moved > 0 ? moved : why == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

static ssize_t move(struct peer *peer, bool is_write, void *data, size_t size, uint64_t deadline_ns)
{
	for (;;) {
		struct pollfd wanted = { .fd = peer->fd };
		ssize_t moved = move_once(peer, is_write, data, size, &wanted.events);

		if (!wanted.events)
			return moved;
		if (!clock_left_ns(deadline_ns) || poll_until(&wanted, 1, deadline_ns) <= 0)
			return errno = ETIMEDOUT, -1;
	}
}

static ssize_t write_all(void *cookie, const char *data, size_t size)
{
	struct peer *peer = cookie;

	for (size_t done = 0; done < size;) {
		ssize_t moved = ferror(peer->out)
					? -1
					: move(peer, true, (char *)data + done, size - done,
					       clock_after_ms(peer->timeout_ms));

		if (moved <= 0)
			return 0;
		done += (size_t)moved;
	}
	return (ssize_t)size;
}

int peer_open(struct peer *peer, int fd, SSL_CTX *tls, uint64_t timeout_ms)
{
	peer->fd = fd;
	peer->timeout_ms = timeout_ms;
	peer->start = peer->end = 0;
	peer->out = fopencookie(peer, "w", (cookie_io_functions_t){ .write = write_all });
	peer->tls = tls ? SSL_new(tls) : NULL;
	if (!peer->out || (tls && (!peer->tls || !SSL_set_fd(peer->tls, fd))))
		return -1;
	if (tls)
		SSL_set_accept_state(peer->tls);
	return 0;
}

void peer_close(struct peer *peer, bool may_send)
{
	uint64_t deadline_ns = clock_after_ms(LINGER_MS);

	if (peer->out)
		fclose(peer->out);
	if (peer->tls && SSL_is_init_finished(peer->tls))
		SSL_shutdown(peer->tls);
	SSL_free(peer->tls);
	peer->tls = NULL;
	shutdown(peer->fd, SHUT_WR);
	while (may_send && clock_left_ns(deadline_ns))
		may_send = move(peer, false, peer->buffer, sizeof(peer->buffer), deadline_ns) > 0;
	fd_close(&peer->fd);
}

ssize_t peer_fill(struct peer *peer, uint64_t deadline_ns)
{
	if (peer->start < peer->end)
		return (ssize_t)(peer->end - peer->start);
	ssize_t size = move(peer, false, peer->buffer, sizeof(peer->buffer), deadline_ns);
	peer->start = 0;
	peer->end = (size_t)MAX(size, 0);
	return size;
}

bool peer_has_left(const struct peer *peer)
{
	return peer_await(peer, -1, 0, 0) < 0;
}

int peer_await(const struct peer *peer, int fd, short events, uint64_t deadline_ns)
{
	struct pollfd wanted[] = { { fd, events, 0 }, { peer->fd, POLLRDHUP, 0 } };
	int count = poll_until(wanted, ARRAY_LEN(wanted), deadline_ns);

	return wanted[1].revents ? (errno = ECONNRESET, -1) : count;
}

int peer_pass_on(const struct peer *peer, int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0 &&
		    (errno != EAGAIN || peer_await(peer, fd, POLLOUT, CLOCK_NEVER) < 0))
			return -1;
		done += (size_t)MAX(written, 0);
	}
	return 0;
}
