/*
 * The host's side of each connection.
 *
 * Bytes from the guest wait in the connection's window, which the credit that we give keeps from
 * overflowing. Bytes for the guest wait in the socket until the guest has credit for them. So a
 * stalled connection holds up no other, and no operation ever holds guest memory.
 */
#include "vsock_connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"

static size_t bucket_of(const struct vsock *vsock, struct vsock_ports ports)
{
	return (ports.guest ^ ports.host) % ARRAY_LEN(vsock->buckets);
}

static void set_listed(struct vsock_list *list, struct vsock_link *entry, bool wanted)
{
	if (wanted && !entry->is_listed)
		TAILQ_INSERT_TAIL(list, entry, link);
	else if (!wanted && entry->is_listed)
		TAILQ_REMOVE(list, entry, link);
	entry->is_listed = wanted;
}

static uint32_t guest_credit(const struct connection *connection)
{
	uint32_t unread = connection->sent - connection->guest_consumed;

	return unread < connection->guest_window ? connection->guest_window - unread : 0;
}

static void shut_down_host(struct connection *connection, uint32_t direction)
{
	connection->host_shutdown |= direction;
	connection->owed |= BIT(VIRTIO_VSOCK_OP_SHUTDOWN);
}

static void written(struct io_op *op, int result)
{
	struct connection *connection = CONTAINER_OF(op, struct connection, write);
	size_t size = result > 0 ? (size_t)result : connection->from_guest.used;

	if (result <= 0)
		shut_down_host(connection, VIRTIO_VSOCK_SHUTDOWN_RCV);
	ring_drop(&connection->from_guest, size);
	connection->forwarded += (uint32_t)size;
	if (connection->forwarded - connection->forwarded_announced >= VSOCK_WINDOW / 4)
		connection->owed |= BIT(VIRTIO_VSOCK_OP_CREDIT_UPDATE);
	connection_update(connection);
}

static void became_readable(struct io_op *op, int result)
{
	struct connection *connection = CONTAINER_OF(op, struct connection, wait);

	(void)result;
	connection->readable = true;
	connection_update(connection);
}

static void received(struct io_op *op, int result)
{
	struct vsock *vsock = CONTAINER_OF(op, struct vsock, receive);
	struct connection *connection = vsock->inbound_owner;

	if (result > 0 && connection->phase == CONNECTION_OPEN) {
		vsock->inbound_next = 0;
		vsock->inbound_size = (size_t)result;
		connection->sent += (uint32_t)result;
	} else {
		vsock->inbound_owner = NULL;
		if (result != -EAGAIN)
			shut_down_host(connection, VIRTIO_VSOCK_SHUTDOWN_SEND);
	}
	connection->readable = result == (int)vsock->inbound_iov.iov_len;
	connection_update(connection);
	virtio_wake(&vsock->device);
}

void connection_receive_next(struct vsock *vsock)
{
	if (vsock->inbound_owner || TAILQ_EMPTY(&vsock->reading))
		return;
	struct connection *connection =
		CONTAINER_OF(TAILQ_FIRST(&vsock->reading), struct connection, reading);

	set_listed(&vsock->reading, &connection->reading, false);
	vsock->inbound_owner = connection;
	vsock->inbound_iov = (struct iovec){ vsock->inbound, MIN(sizeof(vsock->inbound),
								 guest_credit(connection)) };
	vsock->receive = (struct io_op){ .opcode = IO_RECEIVE_NOW,
					 .fd = connection->socket,
					 .iov = &vsock->inbound_iov,
					 .done = received };
	io_submit(vsock->device.host->io, &vsock->receive);
}

struct connection *connection_find(struct vsock *vsock, struct vsock_ports ports)
{
	struct connection *connection;

	LIST_FOREACH (connection, &vsock->buckets[bucket_of(vsock, ports)], link)
		if (connection->ports.guest == ports.guest && connection->ports.host == ports.host)
			break;
	return connection;
}

struct connection *connection_add(struct vsock *vsock, struct vsock_ports ports,
				  enum connection_phase phase)
{
	struct connection *connection = LIST_FIRST(&vsock->free);

	if (connection)
		LIST_REMOVE(connection, link);
	else if (vsock->connections_used < VSOCK_MAX_CONNECTIONS)
		connection = &vsock->connections[vsock->connections_used++];
	else
		return NULL;
	*connection = (struct connection){
		.vsock = vsock,
		.phase = phase,
		.ports = ports,
		.socket = -1,
		.is_call = phase == CONNECTION_CALLING,
		.awaits_answer = phase == CONNECTION_DIALING,
		.from_guest.data =
			vsock->windows + (size_t)(connection - vsock->connections) * VSOCK_WINDOW,
		.from_guest.capacity = VSOCK_WINDOW,
		.write = { .opcode = IO_WRITE,
			   .iov = connection->write_iov,
			   .offset = IO_STREAM,
			   .done = written },
		.wait = { .opcode = IO_WAIT_READABLE, .done = became_readable },
	};
	vsock->calls += connection->is_call;
	LIST_INSERT_HEAD(&vsock->buckets[bucket_of(vsock, ports)], connection, link);
	return connection;
}

static void release(struct connection *connection)
{
	fd_close(&connection->socket);
	pages_release(connection->from_guest.data, VSOCK_WINDOW);
	connection->phase = CONNECTION_FREE;
	connection->vsock->calls -= connection->is_call;
	LIST_INSERT_HEAD(&connection->vsock->free, connection, link);
}

/* The host sees the end of the guest's bytes only after the last of them. */
static void apply_guest_shutdown(struct connection *connection)
{
	uint32_t due = connection->guest_shutdown & ~connection->applied_shutdown;

	if (connection->from_guest.used)
		due &= VIRTIO_VSOCK_SHUTDOWN_RCV;
	if (due & VIRTIO_VSOCK_SHUTDOWN_RCV)
		shutdown(connection->socket, SHUT_RD); /* this also ends a wait */
	if (due & VIRTIO_VSOCK_SHUTDOWN_SEND)
		shutdown(connection->socket, SHUT_WR);
	connection->applied_shutdown |= due;
}

void connection_update(struct connection *connection)
{
	struct vsock *vsock = connection->vsock;
	bool closing = connection->phase == CONNECTION_CLOSING;
	bool receiving = vsock->inbound_owner == connection;
	bool may_receive = connection->phase == CONNECTION_OPEN && !receiving &&
			   !(connection->host_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND) &&
			   !(connection->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_RCV);

	connection->write.fd = connection->wait.fd = connection->socket;
	if (connection->from_guest.used && !connection->write.busy) {
		connection->write.iov_count =
			ring_span(&connection->from_guest, 0, connection->from_guest.used,
				  connection->write_iov);
		io_submit(vsock->device.host->io, &connection->write);
	}
	if (may_receive && !connection->readable && !connection->wait.busy)
		io_submit(vsock->device.host->io, &connection->wait);
	if (connection->socket >= 0)
		apply_guest_shutdown(connection);

	set_listed(&vsock->owing, &connection->owing, connection->owed && !closing);
	set_listed(&vsock->reading, &connection->reading,
		   may_receive && connection->readable && guest_credit(connection));
	if (connection->owing.is_listed || connection->reading.is_listed)
		virtio_wake(&vsock->device);
	if (closing && !connection->write.busy && !connection->wait.busy && !receiving &&
	    !connection->awaits_answer)
		release(connection);
}

/* If the guest provokes resets faster than it receives them, some are lost. */
void vsock_send_reset(struct vsock *vsock, struct vsock_ports ports)
{
	if (ring_free_bytes(&vsock->resets))
		ring_push(&vsock->resets, &ports, sizeof(ports));
	virtio_wake(&vsock->device);
}

void connection_close(struct connection *connection, bool reset)
{
	struct vsock *vsock = connection->vsock;

	if (reset)
		vsock_send_reset(vsock, connection->ports);
	if (vsock->inbound_owner == connection && !vsock->receive.busy) {
		vsock->inbound_owner = NULL;
		vsock->inbound_next = vsock->inbound_size = 0;
	}
	LIST_REMOVE(connection, link);
	connection->phase = CONNECTION_CLOSING;
	connection->guest_shutdown = VSOCK_SHUTDOWN_BOTH;
	connection_update(connection);
}
