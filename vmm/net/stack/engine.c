/*
 * libslirp makes its own sockets, and this process can make none. So the functions by which it
 * would are defined here, ahead of the C library's, and hand it the Unix socket of the flow at
 * hand. Its reads, writes and closes are real.
 */
#include "engine.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <slirp/libslirp.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "nic.h"
#include "reset_flag.h"
#include "wire.h"

/* libslirp 4.9 has new names for three things, which differ from the old ones only on Windows. */
#if SLIRP_CHECK_VERSION(4, 9, 0)
#define CONFIG_VERSION 6
#else
#define CONFIG_VERSION 4
#define register_poll_socket register_poll_fd
#define unregister_poll_socket unregister_poll_fd
#define slirp_pollfds_fill_socket slirp_pollfds_fill
#endif

#define LISTENER INT32_MAX /* a descriptor that is never open */

static Slirp *slirp;
static int offered = -1;	  /* what the next socket() or accept() gives */
static struct sockaddr_in caller; /* the address that accept() gives */
static bool has_hung_up;	  /* The socket that libslirp is about to read has POLLHUP. */

static int take_offer(void)
{
	int taken = offered;

	offered = -1;
	errno = ECONNREFUSED;
	return taken;
}

static int give_address(struct sockaddr *to, socklen_t *size, const struct sockaddr_in *address)
{
	memcpy(to, address, *size = sizeof(*address));
	return 0;
}

static void note_sent(const uint8_t *frame, size_t size)
{
	struct packet packet;
	bool is_tcp =
		packet_parse(frame, size, &packet) == PACKET_IP && packet.protocol == IPPROTO_TCP;
	struct packet key = packet_reverse(&packet);
	struct flow *flow = is_tcp ? flows_find(&key) : NULL;

	if (!flow || !(packet.flags & TH_ACK))
		return;
	flow->tcp.answers++;
	flow->tcp.acknowledged = packet.acknowledged;
	flow->tcp.own_window = packet.window;
	if (!sequence_is_after(flow->tcp.held_until, packet.acknowledged))
		flow->tcp.held = 0;
	if (packet.flags & TH_FIN) {
		flow->tcp.has_ended = true;
		flow->tcp.own_end = packet.sequence + (uint32_t)packet.payload_size + 1;
	}
}

static void remove_flow(int socket)
{
	struct flow *flow = flows_find_socket(socket);

	if (flow)
		flows_remove(flow);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-unused-parameters) */
/* NOLINTBEGIN(readability-non-const-parameter) */

int socket(int domain, int type, int protocol)
{
	return take_offer();
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
	give_address(address.__sockaddr__, size, &caller);
	return take_offer();
}

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	return 0;
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	return 0;
}

int listen(int fd, int backlog)
{
	return 0;
}

/* Every socket is non-blocking already. */
int fcntl64(int fd, int command, ...)
{
	return 0;
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	return 0;
}

/* libslirp asks for SO_ERROR at the end of a stream whose other direction it has shut down. */
int getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	const struct flow *flow = name == SO_ERROR ? flows_find_socket(fd) : NULL;

	memset(value, 0, *size);
	if (flow && reset_flag_is_set(flow->reset_flag))
		*(int *)value = ECONNRESET;
	return 0;
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
	return give_address(address.__sockaddr__, size,
			    &(struct sockaddr_in){ .sin_family = AF_INET });
}

/* It asks this at the end of any other stream, and takes a failure for a reset. */
int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
	errno = ENOTCONN;
	return has_hung_up ? -1 : 0;
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
	ssize_t result = size ? sendto(fd, data, size, flags, NULL, 0) : 0;
	struct flow *flow = flows_find_socket(fd);

	if (flow) {
		flow->tcp.written += (uint32_t)MAX(result, 0);
		flow->tcp.cannot_write |= result < 0 && errno != EAGAIN;
	}
	return result;
}

static ssize_t send_frame(const void *frame, size_t size, void *context)
{
	nic_send_frame(frame, size);
	note_sent(frame, size);
	return (ssize_t)size;
}

static void count_guest_error(const char *words, void *context)
{
	nic_count_drop(DROP_MALFORMED_FRAME);
}

static int64_t read_clock(void *context)
{
	return (int64_t)clock_now_ns();
}

static void note_opening(int fd, void *context)
{
}

static void note_closing(int fd, void *context)
{
	remove_flow(fd);
}

static void note_room(void *context)
{
}

static int watch_only_listener(int fd, int events, void *context)
{
	return fd == LISTENER ? 0 : -1;
}

static int report_readable(int index, void *context)
{
	return SLIRP_POLL_IN;
}

/* NOLINTEND(readability-non-const-parameter) */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-unused-parameters) */
#pragma GCC diagnostic pop

int engine_open(struct error *err)
{
	static const SlirpCb callbacks = { .send_packet = send_frame,
					   .guest_error = count_guest_error,
					   .clock_get_ns = read_clock,
					   .register_poll_socket = note_opening,
					   .unregister_poll_socket = note_closing,
					   .notify = note_room };
	const SlirpConfig config = { .version = CONFIG_VERSION,
				     .in_enabled = true,
				     .vnetwork = { htonl(WIRE_GUEST_ADDRESS & WIRE_GUEST_MASK) },
				     .vnetmask = { htonl(WIRE_GUEST_MASK) },
				     .vhost = { htonl(WIRE_GATEWAY_ADDRESS) },
				     .if_mtu = WIRE_MTU,
				     .if_mru = WIRE_MTU,
				     .disable_dns = true,
				     .disable_dhcp = true };

	slirp = slirp_new(&config, &callbacks, NULL);
	return slirp ? 0 : fail(err, "libslirp %s is too old", slirp_version_string());
}

void engine_feed(const uint8_t *frame, size_t size)
{
	slirp_input(slirp, frame, (int)size);
}

/* Polling sends at once the packets that were waiting for the guest's hardware address. */
void engine_feed_arp(const uint8_t *frame, size_t size)
{
	engine_feed(frame, size);
	slirp_pollfds_poll(slirp, true, NULL, NULL);
}

/* Closes the offered socket if libslirp has not taken it. */
static void withdraw_offer(void)
{
	if (offered < 0)
		return;
	remove_flow(offered);
	close(take_offer());
}

void engine_connect(const struct flow *flow, const uint8_t *syn, size_t size)
{
	offered = flow->socket;
	engine_feed(syn, size);
	withdraw_offer();
}

/* libslirp connects to a guest only for a listener, so a temporary one is set up. */
void engine_accept(const struct flow *flow)
{
	const struct in_addr any = { INADDR_ANY }, guest = { htonl(flow->key.source) };

	offered = LISTENER;
	slirp_add_hostfwd(slirp, false, any, 0, guest, flow->key.source_port);
	offered = flow->socket;
	caller = (struct sockaddr_in){ .sin_family = AF_INET,
				       .sin_port = htons(flow->key.destination_port),
				       .sin_addr = { htonl(flow->key.destination) } };
	slirp_pollfds_fill_socket(slirp, &(uint32_t){ 0 }, watch_only_listener, NULL);
	slirp_pollfds_poll(slirp, false, report_readable, NULL);
	slirp_remove_hostfwd(slirp, false, any, 0);
	withdraw_offer();
}

static int watch(int fd, int events, void *context)
{
	struct pollset *set = context;
	static bool ready;

	pollset_add(set, fd,
		    (short)((events & SLIRP_POLL_IN ? POLLIN : 0) |
			    (events & SLIRP_POLL_OUT ? POLLOUT : 0)),
		    &ready);
	return (int)set->count - 1;
}

void engine_watch(struct pollset *set)
{
	uint32_t timeout_ms = UINT32_MAX;

	slirp_pollfds_fill_socket(slirp, &timeout_ms, watch, set);
	if (flows.count)
		pollset_add_deadline(set, clock_after_ms(timeout_ms));
}

/*
 * After an error, libslirp would read even with no room, so it gets only the events it asked for.
 */
static int report_events(int index, void *context)
{
	const struct pollfd *polled = &((const struct pollset *)context)->fds[index];
	int events = polled->revents & (POLLHUP | POLLERR) ? polled->events : polled->revents;

	has_hung_up = polled->revents & POLLHUP;
	return (events & POLLIN ? SLIRP_POLL_IN : 0) | (events & POLLOUT ? SLIRP_POLL_OUT : 0);
}

void engine_pump(const struct pollset *set)
{
	slirp_pollfds_poll(slirp, false, report_events, (void *)set);
}
