/*
 * The network device (virtio 1.2, section 5.1), on a TAP or on a socket that acts as one.
 *
 * Frames go out straight from guest memory, behind our own copy of their header. They come in
 * through one buffer, because a frame's size, and so how many of the guest's buffers it needs, is
 * not known until it has been read. A bad frame is dropped, as on a wire.
 */
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <sys/ioctl.h>

#include "pages.h"
#include "virtio_devices.h"

#define HEADER_BYTES sizeof(struct virtio_net_hdr_v1)
#define MAX_FRAME_BYTES (UINT16_MAX + ETH_HLEN + 4) /* the largest IP packet, with a VLAN tag */
#define TRANSMIT_SLOTS 16

enum {
	RECEIVE,
	TRANSMIT,
	QUEUE_COUNT
};

/* The feature bits that allow each offload, in one direction. */
struct offloads {
	unsigned checksum, tso4, tso6;
};

static const struct offloads from_guest = { VIRTIO_NET_F_CSUM, VIRTIO_NET_F_HOST_TSO4,
					    VIRTIO_NET_F_HOST_TSO6 };
static const struct offloads to_guest = { VIRTIO_NET_F_GUEST_CSUM, VIRTIO_NET_F_GUEST_TSO4,
					  VIRTIO_NET_F_GUEST_TSO6 };

struct transmission {
	struct net *net;
	struct io_op op;
	struct throttle_waiter waiter;
	struct virtio_net_hdr_v1 header;
	struct virtq_chain chain;
	struct iovec iov[1 + VIRTQ_MAX_SEGMENTS];
};

struct net {
	struct virtio_device device;
	int tap;
	unsigned long tap_offloads;

	struct io_op read;
	struct iovec read_iov;
	bool tap_failed;
	struct throttle_waiter receive_waiter;
	size_t received_bytes; /* the size of the frame that waits for the guest, with its header */
	struct {
		struct virtio_net_hdr_v1 header;
		uint8_t frame[MAX_FRAME_BYTES];
	} received;

	struct transmission transmissions[TRANSMIT_SLOTS];
};

static bool is_negotiated(const struct net *net, const struct offloads *offloads,
			  const struct virtio_net_hdr_v1 *header)
{
	if (header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM &&
	    !virtio_has(&net->device, offloads->checksum))
		return false;
	switch (header->gso_type) {
	case VIRTIO_NET_HDR_GSO_NONE:
		return true;
	case VIRTIO_NET_HDR_GSO_TCPV4:
		return virtio_has(&net->device, offloads->tso4);
	case VIRTIO_NET_HDR_GSO_TCPV6:
		return virtio_has(&net->device, offloads->tso6);
	default:
		return false;
	}
}

/* The offloads that frames to the guest may use, as a TAP's flags. */
static uint16_t accepted_offloads(const struct net *net)
{
	if (!virtio_has(&net->device, to_guest.checksum))
		return 0;
	return TUN_F_CSUM | (virtio_has(&net->device, to_guest.tso4) ? TUN_F_TSO4 : 0) |
	       (virtio_has(&net->device, to_guest.tso6) ? TUN_F_TSO6 : 0);
}

static void transmitted(struct io_op *op, int result)
{
	struct transmission *slot = CONTAINER_OF(op, struct transmission, op);

	(void)result;
	virtq_push(&slot->net->device.queues[TRANSMIT], &slot->chain, 0);
	virtio_wake(&slot->net->device);
}

static void send_paid(struct throttle_waiter *waiter)
{
	struct transmission *slot = CONTAINER_OF(waiter, struct transmission, waiter);
	const struct device_host *host = slot->net->device.host;

	host->traffic->net_sent_bytes += slot->chain.readable.size - HEADER_BYTES;
	io_submit(host->io, &slot->op);
}

static const char *find_flaw(const struct net *net, const struct transmission *slot)
{
	size_t size = slot->chain.readable.size;

	if (size < HEADER_BYTES + ETH_HLEN || size > sizeof(net->received))
		return "a frame is too short or too long";
	return is_negotiated(net, &from_guest, &slot->header)
		       ? NULL
		       : "a frame asks for an offload that was not negotiated";
}

static void transmit(struct net *net, struct transmission *slot)
{
	const struct scatter *packet = &slot->chain.readable;

	slot->net = net;
	scatter_read(packet, 0, &slot->header, HEADER_BYTES);
	const char *flaw = find_flaw(net, slot);
	if (flaw)
		virtio_report_refusal(&net->device, flaw);
	if (flaw || net->tap < 0) {
		transmitted(&slot->op, 0);
		return;
	}
	slot->header.flags &= VIRTIO_NET_HDR_F_NEEDS_CSUM;
	/* A TAP ignores this field. The gateway's socket has no ioctl() to learn it by. */
	slot->header.num_buffers = accepted_offloads(net);
	slot->iov[0] = (struct iovec){ &slot->header, HEADER_BYTES };
	slot->op = (struct io_op){
		.opcode = IO_WRITE,
		.fd = net->tap,
		.iov = slot->iov,
		.iov_count = 1 + scatter_slice(packet, HEADER_BYTES, packet->size, slot->iov + 1),
		.offset = IO_STREAM,
		.done = transmitted,
	};
	slot->waiter.resume = send_paid;
	if (throttle_admit(&net->device.host->throttles[THROTTLE_TRANSMIT], &slot->waiter,
			   packet->size - HEADER_BYTES))
		send_paid(&slot->waiter);
}

/* Returns false if the frame must wait for more buffers, and true if it is delivered or dropped. */
static bool deliver(struct net *net)
{
	struct virtq *queue = &net->device.queues[RECEIVE];
	uint32_t most = virtio_has(&net->device, VIRTIO_NET_F_MRG_RXBUF) ? queue->size : 1;
	struct virtq_chain first, later;
	uint16_t count = 0;
	size_t done = 0;

	if (!is_negotiated(net, &to_guest, &net->received.header))
		return true;
	if (!virtio_has(&net->device, to_guest.checksum))
		net->received.header.flags = 0;
	for (struct virtq_chain *chain = &first;
	     done < net->received_bytes && count < most && virtq_pop(queue, chain);
	     chain = &later, count++) {
		size_t size = scatter_write(&chain->writable, 0, (uint8_t *)&net->received + done,
					    net->received_bytes - done);

		virtq_push(queue, chain, size);
		done += size;
	}
	if (done < net->received_bytes) {
		virtq_rewind(queue, count);
		return count && count == most;
	}
	scatter_write(&first.writable, offsetof(struct virtio_net_hdr_v1, num_buffers), &count,
		      sizeof(count));
	return true;
}

static void receive_paid(struct throttle_waiter *waiter)
{
	virtio_wake(&CONTAINER_OF(waiter, struct net, receive_waiter)->device);
}

static void set_link(struct net *net, uint16_t status)
{
	memcpy(net->device.registers.config + offsetof(struct virtio_net_config, status), &status,
	       sizeof(status));
	virtio_announce_config(&net->device);
}

static void received(struct io_op *op, int result)
{
	struct net *net = CONTAINER_OF(op, struct net, read);
	const struct device_host *host = net->device.host;

	/* A TAP whose interface was deleted fails every read at once. */
	net->tap_failed = result <= 0;
	if (net->tap_failed)
		set_link(net, 0);
	if (result > (int)HEADER_BYTES && (size_t)result <= sizeof(net->received)) {
		net->received_bytes = (size_t)result;
		host->traffic->net_received_bytes += net->received_bytes - HEADER_BYTES;
		throttle_admit(&host->throttles[THROTTLE_RECEIVE], &net->receive_waiter,
			       net->received_bytes - HEADER_BYTES);
	}
	virtio_wake(&net->device);
}

/*
 * If this fails, the TAP keeps its old offloads, and deliver() drops the frames that the guest has
 * not negotiated.
 */
static void update_tap_offloads(struct net *net)
{
	unsigned long wanted = accepted_offloads(net);

	if (wanted != net->tap_offloads)
		ioctl(net->tap, TUNSETOFFLOAD, wanted);
	net->tap_offloads = wanted;
}

static void serve_transmit(struct net *net)
{
	struct virtq *queue = &net->device.queues[TRANSMIT];

	queue->is_in_order = true;
	FOR_EACH (slot, net->transmissions) {
		if (slot->op.busy || slot->waiter.bytes)
			continue;
		if (!virtq_pop(queue, &slot->chain))
			break;
		transmit(net, slot);
	}
}

/* Returns whether a frame is held back for a turn, by when we know if another follows it. */
static bool serve_receive(struct net *net)
{
	struct virtq *queue = &net->device.queues[RECEIVE];
	uint16_t before = queue->next_used;

	update_tap_offloads(net);
	if (net->received_bytes && !net->receive_waiter.bytes && deliver(net))
		net->received_bytes = 0;
	if (!net->received_bytes && !net->read.busy && !net->tap_failed)
		io_submit(net->device.host->io, &net->read);
	return queue->next_used != before && virtq_hold_back(queue);
}

/* A turn reads one frame and writes many, so reading goes first, or acknowledgements would lag. */
static void serve(struct virtio_device *device)
{
	struct net *net = CONTAINER_OF(device, struct net, device);

	if (net->tap < 0 || !serve_receive(net))
		serve_transmit(net);
}

struct virtio_device *virtio_net_open(const struct device_host *host, int tap,
				      const uint8_t mac[NET_MAC_BYTES], struct error *err)
{
	static const struct virtio_type type = { "virtio-net", VIRTIO_ID_NET, QUEUE_COUNT, serve,
						 NULL };
	struct virtio_net_config config = { .status = tap < 0 ? 0 : VIRTIO_NET_S_LINK_UP };
	struct net *net = pages_reserve(sizeof(*net), err);

	if (!net)
		return NULL;
	net->tap = tap;
	memcpy(config.mac, mac, NET_MAC_BYTES);
	net->read_iov = (struct iovec){ &net->received, sizeof(net->received) };
	net->read = io_stream_read(tap, &net->read_iov, received);
	net->receive_waiter.resume = receive_paid;
	net->device.type = &type;
	net->device.offered_features =
		BIT(VIRTIO_NET_F_MAC) | BIT(VIRTIO_NET_F_STATUS) | BIT(VIRTIO_NET_F_MRG_RXBUF) |
		BIT(from_guest.checksum) | BIT(from_guest.tso4) | BIT(from_guest.tso6) |
		BIT(to_guest.checksum) | BIT(to_guest.tso4) | BIT(to_guest.tso6);
	memcpy(net->device.registers.config, &config, sizeof(config));
	return virtio_open(&net->device, host, err) < 0 ? NULL : &net->device;
}

void virtio_net_plug(struct virtio_device *device, int tap)
{
	struct net *net = CONTAINER_OF(device, struct net, device);

	net->tap = net->read.fd = tap;
	set_link(net, tap < 0 ? 0 : VIRTIO_NET_S_LINK_UP);
	virtio_wake(device);
}
