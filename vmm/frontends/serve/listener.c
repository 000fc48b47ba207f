/* Accepts connections, serves each on a thread of its own, and shuts down on a signal. */
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "server.h"

#define STACK_BYTES (2 * MIB)
#define SPARE_CONNECTIONS 16 /* accepted past the limit, only to get a 429 */
#define SPARE_TIMEOUT_MS 2000
#define SHUTDOWN_MS 30000
#define PAUSE_MS 10

struct connection {
	struct server *server;
	int fd;
	bool is_spare;
};

static void *serve_connection(void *context)
{
	AUTO_FREE struct connection *connection = context;
	struct server *server = connection->server;
	const struct serve_options *options = &server->options;
	struct peer peer;
	struct http http;
	struct port_parser parser = { 0 };
	struct error err;
	bool continues =
		peer_open(&peer, connection->fd, server->tls,
			  connection->is_spare ? SPARE_TIMEOUT_MS : options->timeout_ms) == 0;
	int result = 0;

	while (continues && (result = http_receive(&http, &peer, &err))) {
		if (connection->is_spare)
			result = fail_as(&err, HTTP_STATUS_TOO_MANY_REQUESTS,
					 "the server has %lu connections, which is its limit",
					 options->max_connections);
		dispatch_request(server, &http, &parser, result < 0 ? &err : NULL);
		continues = !http.is_last && !ferror(peer.out);
	}
	jail_end(&parser.jail);
	peer_close(&peer, result && !http.has_ended);
	atomic_fetch_sub(&server->connections, 1);
	return NULL;
}

/* A client whose host has gone, as in the middle of a watch, is noticed within two minutes. */
static void tune(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ true }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ 60 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ 10 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){ 6 }, sizeof(int));
}

/* Returns false if the caller should pause before it tries again. */
static bool accept_one(struct server *server, int listener, const pthread_attr_t *attributes)
{
	uint64_t count = atomic_load(&server->connections), most = server->options.max_connections;
	struct connection *connection =
		count < most + SPARE_CONNECTIONS ? malloc(sizeof(*connection)) : NULL;
	int fd = connection ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
	pthread_t thread;

	if (fd >= 0) {
		*connection = (struct connection){ server, fd, count >= most };
		tune(fd);
		atomic_fetch_add(&server->connections, 1);
		if (pthread_create(&thread, attributes, serve_connection, connection) == 0)
			return true;
		atomic_fetch_sub(&server->connections, 1);
		close(fd);
	}
	free(connection);
	return false;
}

int listener_open(const char *text, struct socket_address *bound, struct error *err)
{
	char copy[ADDRESS_TEXT_BYTES + 16] = "", *host = copy;
	bool fits = text_append(copy, sizeof(copy), "%s", text);
	char *colon = strrchr(copy, ':');
	struct address address = address_from_ipv4(INADDR_LOOPBACK);
	uint64_t port;

	if (colon)
		*colon = '\0';
	host += host[0] == '[' && text_cut_suffix(host, "]");
	if (!fits || !text_to_number(colon ? colon + 1 : copy, UINT16_MAX, &port) ||
	    (colon && host[0] && strcmp(host, "localhost") != 0 && !address_parse(host, &address)))
		return fail(err, "--listen '%.80s' is not [ADDRESS:]PORT, such as 127.0.0.1:3000",
			    text);
	*bound = address_to_socket(&address, (uint16_t)port);
	AUTO_CLOSE int fd =
		socket(bound->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) < 0 ||
	    bind(fd, &bound->any, bound->size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &bound->any, &bound->size) < 0)
		return fail_errno(err, "cannot listen on %s (--listen says where)", text);
	return fd_take(&fd);
}

int listener_catch_signals(struct error *err)
{
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	int fd = signalfd(-1, &ending, SFD_CLOEXEC);
	return fd < 0 ? fail_errno(err, "cannot wait for signals") : fd;
}

void listener_run(struct server *server, int listener, int signals)
{
	struct pollfd wanted[] = { { signals, POLLIN, 0 }, { listener, POLLIN, 0 } };
	struct signalfd_siginfo received;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	while (poll(wanted, ARRAY_LEN(wanted), -1) < 0 || !wanted[0].revents)
		if (!accept_one(server, listener, &attributes))
			poll(wanted, 1, PAUSE_MS);
	close(listener);
	(void)!read(signals, &received, sizeof(received));
	/* Requests that change something get time to finish, unless a second signal comes. */
	for (uint64_t deadline_ns = clock_after_ms(SHUTDOWN_MS); atomic_load(&server->changes) &&
								 clock_left_ns(deadline_ns) &&
								 poll(wanted, 1, PAUSE_MS) <= 0;)
		continue;
}
