/* Bytes stay in their socket until the other has taken them, so a connection needs no buffer. */
#include "forwarder.h"

#include <netinet/in.h>

#include "clock.h"
#include "fd.h"
#include "setup.h"
#include "wire.h"

#define READS_PER_TURN 4
#define RETRY_MS 50

struct end {
	int socket;
	bool is_ready, has_ended, is_full;
};

struct connection {
	enum {
		AWAITING_PORT,
		CONNECTING_BY_IPV4,
		CONNECTING_BY_IPV6,
		COPYING
	} state;
	uint16_t port;
	struct end caller, server;
};

static int listener = -1;
static bool has_caller;
static uint64_t pause_until_ns;
static size_t count;
static struct connection connections[FORWARDER_MAX_CONNECTIONS];

int forwarder_listen(bool is_wanted)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(WIRE_FORWARDER_PORT),
					     .sin_addr.s_addr = htonl(WIRE_GUEST_ADDRESS) };

	if (!is_wanted)
		fd_close(&listener);
	if (!is_wanted || listener >= 0)
		return 0;
	AUTO_CLOSE int fd = network_open_stream(AF_INET, SOCK_NONBLOCK);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) < 0 ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, FORWARDER_MAX_CONNECTIONS) < 0)
		return -1;
	listener = fd_take(&fd);
	return 0;
}

static void watch(struct end *end, bool may_read, struct pollset *set)
{
	int events = (may_read && !end->has_ended ? POLLIN : 0) | (end->is_full ? POLLOUT : 0);

	pollset_add(set, events ? end->socket : -1, (short)events, &end->is_ready);
}

void forwarder_watch(struct pollset *set)
{
	bool is_paused = pause_until_ns && clock_now_ns() < pause_until_ns;

	pollset_add(set, is_paused || count == FORWARDER_MAX_CONNECTIONS ? -1 : listener, POLLIN,
		    &has_caller);
	if (is_paused)
		pollset_add_deadline(set, pause_until_ns);
	for (size_t i = 0; i < count; i++) {
		struct connection *connection = &connections[i];

		watch(&connection->caller, !connection->server.is_full, set);
		watch(&connection->server, !connection->caller.is_full, set);
	}
}

/* Each of the next five returns false if the connection has failed. */

static bool dial_next(struct connection *connection)
{
	fd_close(&connection->server.socket);
	while (connection->server.socket < 0 && ++connection->state < COPYING)
		connection->server.socket = network_dial_loopback(
			connection->state == CONNECTING_BY_IPV4 ? AF_INET : AF_INET6,
			connection->port, SOCK_NONBLOCK);
	/* The socket becomes writable when the attempt to connect is over. */
	connection->server.is_full = true;
	return connection->server.socket >= 0;
}

/* The two bytes were one write, so they come in one segment. */
static bool read_port(struct connection *connection)
{
	uint16_t port;

	if (recv(connection->caller.socket, &port, sizeof(port), 0) != sizeof(port))
		return false;
	connection->port = ntohs(port);
	return dial_next(connection);
}

static bool finish_connecting(struct connection *connection)
{
	int cause = 0;

	getsockopt(connection->server.socket, SOL_SOCKET, SO_ERROR, &cause,
		   &(socklen_t){ sizeof(cause) });
	if (cause)
		return cause == ECONNREFUSED && dial_next(connection);
	connection->state = COPYING;
	connection->server.is_full = false;
	return true;
}

static bool copy(struct end *from, struct end *to)
{
	static char bytes[64 * KIB];

	to->is_full = false;
	for (int i = 0; i < READS_PER_TURN && !from->has_ended && !to->is_full; i++) {
		ssize_t size = recv(from->socket, bytes, sizeof(bytes), MSG_PEEK);

		if (size < 0)
			return errno == EAGAIN;
		from->has_ended = !size;
		if (from->has_ended)
			return shutdown(to->socket, SHUT_WR) == 0;
		ssize_t sent = send(to->socket, bytes, (size_t)size, MSG_NOSIGNAL);
		to->is_full = sent < size;
		if (sent < 0)
			return errno == EAGAIN;
		recv(from->socket, bytes, (size_t)sent, MSG_TRUNC); /* discards them */
	}
	return true;
}

static bool advance(struct connection *connection)
{
	if (!connection->caller.is_ready && !connection->server.is_ready)
		return true;
	if (connection->state == AWAITING_PORT)
		return read_port(connection);
	if (connection->state != COPYING)
		return finish_connecting(connection);
	return copy(&connection->server, &connection->caller) &&
	       copy(&connection->caller, &connection->server);
}

static void close_end(struct end *end, bool resets)
{
	setsockopt(end->socket, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = resets },
		   sizeof(struct linger));
	fd_close(&end->socket);
}

/* The other sandboxes of a --network call from other addresses, and must not reach loopback. */
static void accept_caller(void)
{
	struct sockaddr_in from = { 0 };
	struct end caller = { .socket = accept4(listener, (struct sockaddr *)&from,
						&(socklen_t){ sizeof(from) },
						SOCK_NONBLOCK | SOCK_CLOEXEC) };

	/* With no descriptor to spare, the listener stays readable and we would spin. */
	if (caller.socket < 0)
		pause_until_ns = clock_after_ms(RETRY_MS);
	else if (from.sin_addr.s_addr != htonl(WIRE_GATEWAY_ADDRESS))
		close_end(&caller, true);
	else
		connections[count++] = (struct connection){ .caller = caller, .server.socket = -1 };
}

void forwarder_pump(void)
{
	for (size_t i = count; i--;) {
		struct connection *connection = &connections[i];
		bool has_failed = !advance(connection);

		if (!has_failed && !(connection->caller.has_ended && connection->server.has_ended))
			continue;
		close_end(&connection->caller, has_failed);
		close_end(&connection->server, has_failed);
		*connection = connections[--count];
	}
	if (has_caller)
		accept_caller();
}
