/* The vsock device's connections and their host sockets. Only virtio_vsock.c may use these. */
#pragma once

#include <linux/virtio_vsock.h>

#include "ring.h"
#include "virtio.h"

#define VSOCK_MAX_CALLS 1024			     /* connections that the host began */
#define VSOCK_MAX_CONNECTIONS (VSOCK_MAX_CALLS + 32) /* the rest are kept for the guest */
#define VSOCK_WINDOW (256 * KIB) /* what the guest may send ahead, on each connection */
#define VSOCK_SHUTDOWN_BOTH (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

struct vsock_ports {
	uint32_t guest, host;
};

enum connection_phase {
	CONNECTION_FREE,
	CONNECTION_DIALING, /* the guest asked, and the host has not answered */
	CONNECTION_CALLING, /* the host asked, and the guest has not answered */
	CONNECTION_OPEN,
	CONNECTION_CLOSING, /* gone for the guest; what it sent is still being delivered */
};

/* A connection's entry in a list. Adding it twice has no effect. */
struct vsock_link {
	TAILQ_ENTRY(vsock_link) link;
	bool is_listed;
};

TAILQ_HEAD(vsock_list, vsock_link);

struct connection {
	struct vsock *vsock;
	enum connection_phase phase;
	struct vsock_ports ports;
	LIST_ENTRY(connection) link; /* in its bucket, or among the free */
	int socket;
	bool is_call, awaits_answer;

	uint32_t guest_shutdown, host_shutdown; /* VIRTIO_VSOCK_SHUTDOWN_* */
	/* The part of the guest's shutdown that the socket has seen. */
	uint32_t applied_shutdown;
	uint64_t owed; /* a BIT() for each kind of packet to send */
	struct vsock_link owing, reading;

	/* Credit (section 5.10.6.3). The counters wrap. */
	uint32_t guest_window, guest_consumed, sent;
	uint32_t forwarded, forwarded_announced;

	bool readable;
	struct ring from_guest;
	struct iovec write_iov[2];
	struct io_op write, wait;
};

struct vsock {
	struct virtio_device device;
	void (*dial)(const struct device_host *host, uint32_t id, uint32_t guest_port,
		     uint32_t host_port);

	struct vsock_list owing, reading;
	LIST_HEAD(, connection) buckets[256], free;
	unsigned connections_used, calls;
	uint32_t next_host_port;
	bool owes_reset; /* The guest has not been sent the transport reset event yet. */
	uint8_t *windows;

	/* Bytes for the guest pass through one buffer, which is for one connection at a time. */
	struct connection *inbound_owner;
	size_t inbound_next, inbound_size;
	struct iovec inbound_iov;
	struct io_op receive;

	struct ring resets; /* of struct vsock_ports */
	struct connection connections[VSOCK_MAX_CONNECTIONS];
	struct vsock_ports reset_storage[2 * VSOCK_MAX_CONNECTIONS];
	uint8_t inbound[256 * KIB];
};

struct connection *connection_find(struct vsock *vsock, struct vsock_ports ports);

/* NULL if there are too many. */
struct connection *connection_add(struct vsock *vsock, struct vsock_ports ports,
				  enum connection_phase phase);

/* Starts whatever the connection's state now allows. Call it after every change. It may free it. */
void connection_update(struct connection *connection);

/* Closes the connection for the guest. With RESET, the guest is also sent a reset packet. */
void connection_close(struct connection *connection, bool reset);

/* Fills the inbound buffer, if it is free, from the connection that has waited longest. */
void connection_receive_next(struct vsock *vsock);

void vsock_send_reset(struct vsock *vsock, struct vsock_ports ports);
