#include "ports.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "clock.h"
#include "fd.h"

#define RETRY_MS 5

static int listen_on(const struct port_option *option)
{
	struct socket_address address = address_to_socket(&option->address, option->host);
	AUTO_CLOSE int fd =
		socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = true;

	/* Accepted sockets inherit SO_KEEPALIVE and TCP_NODELAY. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    (address.any.sa_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)) < 0) ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, &address.any, address.size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return fd_take(&fd);
}

static const struct port *find(const struct ports *ports, const struct port_option *option)
{
	for (const struct port *port = ports->items; port < ports->items + ports->count; port++)
		if (port->option.host == option->host &&
		    address_equals(&port->option.address, &option->address))
			return port;
	return NULL;
}

/* Closes the old listeners that might keep a new one from binding the same port. */
static void close_unwanted(struct ports *ports, const struct ports *wanted)
{
	for (struct port *port = ports->items; port < ports->items + ports->count; port++)
		for (size_t i = 0; i < wanted->count && !find(wanted, &port->option); i++)
			if (wanted->items[i].option.host == port->option.host)
				fd_close(&port->listener);
}

static void close_all(struct ports *ports)
{
	while (ports->count)
		fd_close(&ports->items[--ports->count].listener);
}

static int open_all(struct ports *wanted, const struct ports *old, const char *const *texts,
		    struct error *err)
{
	for (struct port *port = wanted->items; port < wanted->items + wanted->count; port++) {
		const struct port *same =
			find(wanted, &port->option) == port ? find(old, &port->option) : NULL;

		port->listener =
			same ? fcntl(same->listener, F_DUPFD_CLOEXEC, 0) : listen_on(&port->option);
		if (port->listener < 0)
			return fail_errno(err, "cannot use `--publish` %s",
					  texts[port - wanted->items]);
	}
	return 0;
}

int ports_set(struct ports *ports, const char *const *texts, struct error *err)
{
	struct ports wanted = { 0 };

	FOR_EACH_TEXT (text, texts) {
		wanted.items[wanted.count].listener = -1;
		if (options_parse_port(*text, &wanted.items[wanted.count++].option, err) < 0)
			return -1;
	}
	close_unwanted(ports, &wanted);
	if (open_all(&wanted, ports, texts, err) == 0) {
		close_all(ports);
		*ports = wanted;
		return 0;
	}
	close_all(&wanted);
	for (struct port *port = ports->items; port < ports->items + ports->count; port++)
		if (port->listener < 0)
			port->listener = listen_on(&port->option);
	return -1;
}

bool ports_have(const struct ports *ports, const struct port_option *option)
{
	const struct port *port = find(ports, option);

	return port && port->option.guest == option->guest;
}

void ports_watch(struct ports *ports, struct pollset *set)
{
	bool is_paused = ports->pause_until_ns && clock_now_ns() < ports->pause_until_ns;

	for (struct port *port = ports->items; port < ports->items + ports->count; port++)
		pollset_add(set, is_paused ? -1 : port->listener, POLLIN, &port->has_caller);
	if (is_paused)
		pollset_add_deadline(set, ports->pause_until_ns);
}

int ports_accept(struct ports *ports, struct port *port, struct address *caller)
{
	struct socket_address from = { .size = sizeof(from.ipv6) };

	if (!port->has_caller)
		return -1;
	int fd = accept4(port->listener, &from.any, &from.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	port->has_caller = false;
	/* With no descriptor to spare, the listener stays readable and we would spin. */
	if (fd < 0 && errno != EAGAIN)
		ports->pause_until_ns = clock_after_ms(RETRY_MS);
	address_from_socket(&from.any, caller);
	return fd;
}
