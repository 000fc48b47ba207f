/* The guest's side of the socket device: packets in, packets out. */
#include "virtio_vsock.h"

#include <linux/virtio_ids.h>
#include <unistd.h>

#include "fd.h"
#include "pages.h"

#define HOST_CID 2
#define FIRST_HOST_PORT (1U << 30)
#define HEADER_BYTES sizeof(struct virtio_vsock_hdr)

enum {
	RECEIVE,
	TRANSMIT,
	EVENT,
	QUEUE_COUNT
};

static bool refuse(struct vsock *vsock, const char *reason)
{
	virtio_report_refusal(&vsock->device, reason);
	return false;
}

static bool take_data(struct connection *connection, const struct scatter *packet, size_t size)
{
	struct ring *ring = &connection->from_guest;
	struct iovec span[2];

	if (size > packet->size - HEADER_BYTES)
		return refuse(connection->vsock, "a packet is shorter than it says");
	if (size > ring_free_bytes(ring))
		return refuse(connection->vsock, "a packet is larger than its credit");
	if (connection->guest_shutdown & VIRTIO_VSOCK_SHUTDOWN_SEND)
		return false;
	ring_span(ring, ring->used, size, span);
	scatter_read(packet, HEADER_BYTES, span[0].iov_base, span[0].iov_len);
	scatter_read(packet, HEADER_BYTES + span[0].iov_len, span[1].iov_base, span[1].iov_len);
	ring->used += size;
	return true;
}

/* Nothing has been written to the socket yet, so the line fits. */
static bool greet(struct connection *connection)
{
	char line[16];
	int size = snprintf(line, sizeof(line), "OK %u\n", connection->ports.host);

	connection->phase = CONNECTION_OPEN;
	return write(connection->socket, line, (size_t)size) == size;
}

/* Returns whether the connection lives on. */
static bool apply(struct connection *connection, const struct virtio_vsock_hdr *header,
		  const struct scatter *packet)
{
	if (connection->phase != CONNECTION_OPEN)
		return connection->phase == CONNECTION_CALLING &&
		       header->op == VIRTIO_VSOCK_OP_RESPONSE && !connection->owed &&
		       greet(connection);
	switch (header->op) {
	case VIRTIO_VSOCK_OP_RW:
		return take_data(connection, packet, header->len);
	case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
		connection->owed |= BIT(VIRTIO_VSOCK_OP_CREDIT_UPDATE);
		return true;
	case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
		return true;
	case VIRTIO_VSOCK_OP_SHUTDOWN:
		connection->guest_shutdown |= header->flags & VSOCK_SHUTDOWN_BOTH;
		return connection->guest_shutdown != VSOCK_SHUTDOWN_BOTH;
	default:
		return false;
	}
}

static size_t handle_packet(struct virtio_device *device, const struct virtq_chain *chain)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	struct virtio_vsock_hdr header;

	if (scatter_read(&chain->readable, 0, &header, HEADER_BYTES) < HEADER_BYTES ||
	    header.src_cid != VSOCK_GUEST_CID || header.dst_cid != HOST_CID) {
		refuse(vsock, "a packet is not from the guest to the host");
		return 0;
	}
	struct vsock_ports ports = { .guest = header.src_port, .host = header.dst_port };
	bool is_stream = header.type == VIRTIO_VSOCK_TYPE_STREAM;
	struct connection *connection = connection_find(vsock, ports);
	bool is_new = !connection && is_stream && header.op == VIRTIO_VSOCK_OP_REQUEST;

	if (is_new && !(connection = connection_add(vsock, ports, CONNECTION_DIALING)))
		refuse(vsock, "there are too many connections");
	if (!connection) {
		if (header.op != VIRTIO_VSOCK_OP_RST)
			vsock_send_reset(vsock, ports);
		return 0;
	}
	connection->guest_window = header.buf_alloc;
	connection->guest_consumed = header.fwd_cnt;
	if (is_new)
		vsock->dial(device->host, (uint32_t)(connection - vsock->connections), ports.guest,
			    ports.host);
	else if (is_stream && apply(connection, &header, &chain->readable))
		connection_update(connection);
	else
		connection_close(connection, header.op != VIRTIO_VSOCK_OP_RST);
	return 0;
}

static struct virtio_vsock_hdr make_header(struct vsock_ports ports, uint16_t op)
{
	return (struct virtio_vsock_hdr){ .src_cid = HOST_CID,
					  .dst_cid = VSOCK_GUEST_CID,
					  .src_port = ports.host,
					  .dst_port = ports.guest,
					  .type = VIRTIO_VSOCK_TYPE_STREAM,
					  .op = op };
}

/* Every packet of a connection carries its credit. */
static struct virtio_vsock_hdr make_connection_header(struct connection *connection, uint16_t op)
{
	struct virtio_vsock_hdr header = make_header(connection->ports, op);

	header.buf_alloc = VSOCK_WINDOW;
	header.fwd_cnt = connection->forwarded_announced = connection->forwarded;
	header.flags = op == VIRTIO_VSOCK_OP_SHUTDOWN ? connection->host_shutdown : 0;
	connection->owed &= ~(BIT(op) | BIT(VIRTIO_VSOCK_OP_CREDIT_UPDATE));
	return header;
}

static struct virtio_vsock_hdr next_reset(struct vsock *vsock)
{
	struct vsock_ports ports = vsock->reset_storage[vsock->resets.start / sizeof(ports)];

	ring_drop(&vsock->resets, sizeof(ports));
	return make_header(ports, VIRTIO_VSOCK_OP_RST);
}

/* The operations are numbered in the order in which a connection needs them. */
static struct virtio_vsock_hdr next_owed(struct vsock *vsock)
{
	struct connection *connection =
		CONTAINER_OF(TAILQ_FIRST(&vsock->owing), struct connection, owing);
	struct virtio_vsock_hdr header =
		make_connection_header(connection, (uint16_t)__builtin_ctzll(connection->owed));

	connection_update(connection);
	return header;
}

static struct virtio_vsock_hdr next_data(struct vsock *vsock, const struct scatter *buffer)
{
	struct connection *connection = vsock->inbound_owner;
	struct virtio_vsock_hdr header = make_connection_header(connection, VIRTIO_VSOCK_OP_RW);

	header.len =
		(uint32_t)scatter_write(buffer, HEADER_BYTES, vsock->inbound + vsock->inbound_next,
					vsock->inbound_size - vsock->inbound_next);
	vsock->inbound_next += header.len;
	if (vsock->inbound_next == vsock->inbound_size) {
		vsock->inbound_owner = NULL;
		connection_update(connection);
	}
	return header;
}

/* False if there is nothing to send, or the guest has offered no buffer. */
static bool send_packet(struct vsock *vsock)
{
	struct virtq *queue = &vsock->device.queues[RECEIVE];
	bool owing = !TAILQ_EMPTY(&vsock->owing);
	struct virtq_chain chain;

	if (!(vsock->resets.used || owing || vsock->inbound_next < vsock->inbound_size) ||
	    !virtq_pop(queue, &chain))
		return false;
	if (chain.writable.size <= HEADER_BYTES) {
		queue->fault = "a receive buffer is too small for a packet";
		virtq_push(queue, &chain, 0);
		return false;
	}
	struct virtio_vsock_hdr header = vsock->resets.used ? next_reset(vsock)
					 : owing	    ? next_owed(vsock)
							    : next_data(vsock, &chain.writable);
	scatter_write(&chain.writable, 0, &header, HEADER_BYTES);
	virtq_push(queue, &chain, HEADER_BYTES + header.len);
	return true;
}

static void announce_reset(struct vsock *vsock)
{
	static const struct virtio_vsock_event event = { VIRTIO_VSOCK_EVENT_TRANSPORT_RESET };
	struct virtq *queue = &vsock->device.queues[EVENT];
	struct virtq_chain chain;

	if (!virtq_pop(queue, &chain))
		return;
	virtq_push(queue, &chain, scatter_write(&chain.writable, 0, &event, sizeof(event)));
	vsock->owes_reset = false;
}

static void serve(struct virtio_device *device)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	unsigned budget = VIRTQ_MAX_SIZE; /* Linux takes the inbound buffer in packets of 4 KiB */

	if (vsock->owes_reset)
		announce_reset(vsock);
	virtio_serve_each(device, TRANSMIT, handle_packet);
	while (budget && send_packet(vsock))
		budget--;
	if (!budget)
		virtio_wake(device);
	connection_receive_next(vsock);
}

static void reset(struct virtio_device *device)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	FOR_EACH (bucket, vsock->buckets)
		while (!LIST_EMPTY(bucket))
			connection_close(LIST_FIRST(bucket), false);
	ring_drop(&vsock->resets, vsock->resets.used);
	vsock->owes_reset = false;
}

void vsock_answer(struct virtio_device *device, uint32_t id, int socket)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	if (id >= vsock->connections_used || !vsock->connections[id].awaits_answer) {
		fd_close(&socket);
		return;
	}
	struct connection *connection = &vsock->connections[id];
	connection->awaits_answer = false;
	connection->socket = socket;
	if (connection->phase == CONNECTION_DIALING && socket < 0) {
		connection_close(connection, true);
		return;
	}
	if (connection->phase == CONNECTION_DIALING) {
		connection->phase = CONNECTION_OPEN;
		connection->owed |= BIT(VIRTIO_VSOCK_OP_RESPONSE);
	}
	connection_update(connection);
}

void vsock_call(struct virtio_device *device, uint32_t guest_port, int socket)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	struct vsock_ports ports = { .guest = guest_port };

	do
		ports.host = FIRST_HOST_PORT + vsock->next_host_port++ % FIRST_HOST_PORT;
	while (connection_find(vsock, ports));
	struct connection *connection = vsock->calls < VSOCK_MAX_CALLS
						? connection_add(vsock, ports, CONNECTION_CALLING)
						: NULL;
	if (!connection) {
		fd_close(&socket);
		return;
	}
	connection->socket = socket;
	connection->owed = BIT(VIRTIO_VSOCK_OP_REQUEST);
	connection_update(connection);
}

void vsock_reset_others(struct virtio_device *device, uint32_t kept_port)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	for (struct connection *connection = vsock->connections;
	     connection < vsock->connections + vsock->connections_used; connection++)
		if (connection->phase != CONNECTION_FREE &&
		    connection->phase != CONNECTION_CLOSING &&
		    (connection->is_call || connection->ports.host != kept_port))
			connection_close(connection, true);
}

bool vsock_is_drained(struct virtio_device *device)
{
	const struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	for (unsigned i = 0; i < vsock->connections_used; i++)
		if (vsock->connections[i].from_guest.used)
			return false;
	return true;
}

/* The guest may keep a socket that has been reset, so its port must not come again. */
void vsock_transfer(struct virtio_device *device, struct state *state)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	state_transfer(state, "next_host_port", &vsock->next_host_port,
		       sizeof(vsock->next_host_port));
	vsock->owes_reset |= state->is_loading && device->phase == VIRTIO_RUNNING;
}

struct virtio_device *virtio_vsock_open(const struct device_host *host, vsock_dial_fn *dial,
					struct error *err)
{
	static const struct virtio_type type = { "virtio-vsock", VIRTIO_ID_VSOCK, QUEUE_COUNT,
						 serve, reset };
	static const struct virtio_vsock_config config = { .guest_cid = VSOCK_GUEST_CID };
	struct vsock *vsock = pages_reserve(sizeof(*vsock), err);

	if (!vsock)
		return NULL;
	vsock->windows = pages_reserve(VSOCK_MAX_CONNECTIONS * VSOCK_WINDOW, err);
	if (!vsock->windows)
		return NULL;
	vsock->dial = dial;
	vsock->resets = (struct ring){ .data = (uint8_t *)vsock->reset_storage,
				       .capacity = sizeof(vsock->reset_storage) };
	TAILQ_INIT(&vsock->owing);
	TAILQ_INIT(&vsock->reading);
	memcpy(vsock->device.registers.config, &config, sizeof(config));
	vsock->device.type = &type;
	return virtio_open(&vsock->device, host, err) < 0 ? NULL : &vsock->device;
}
