#include <linux/virtio_vsock.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "rig.h"
#include "vsock/virtio_vsock.h"

#define PEERS 4
#define FIRST_CALL_PORT (1U << 30)

static int peers[PEERS] = { -1, -1, -1, -1 };
static uint32_t last_id;

static void hear_dial(const struct device_host *from, uint32_t id, uint32_t guest_port,
		      uint32_t host_port)
{
	(void)from;
	(void)guest_port;
	(void)host_port;
	HOLDS((last_id = id) < VSOCK_MAX_CONNECTIONS);
}

static struct virtio_device *open_vsock(void)
{
	return virtio_vsock_open(&host, hear_dial, &problem);
}

static void request(void)
{
	uint64_t choices = take(input, 1), size = take_number(input);
	struct virtio_vsock_hdr header = {
		.src_cid = VSOCK_GUEST_CID,
		.dst_cid = 2,
		.dst_port = FIRST_CALL_PORT + choices / 16 % PEERS,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = choices % 8,
		.flags = choices / 64 % 4,
		.len = (uint32_t)size,
	};

	if (choices & 8) {
		driver_offer(choices % 8 == 7 ? 2 : 0, (struct iovec){ "", 0 }, 0, size);
		return;
	}
	header.buf_alloc = (uint32_t)take_number(input);
	header.fwd_cnt = (uint32_t)take_number(input);
	driver_offer(1, (struct iovec){ &header, sizeof(header) }, size, 0);
}

static int replace(int *peer)
{
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	fd_close(peer);
	*peer = ends[1];
	return ends[0];
}

static void happen(void)
{
	static const uint8_t bytes[100 * KIB];
	uint64_t choices = take(input, 1), size = take_number(input);
	int *peer = &peers[choices / 8 % PEERS];

	switch (choices % 8) {
	case 0:
		vsock_answer(device, last_id + (size == 1), size == 2 ? -1 : replace(peer));
		break;
	case 1:
		vsock_call(device, 0, replace(peer));
		break;
	case 2:
		drain(*peer);
		vsock_is_drained(device);
		break;
	case 3:
		shutdown(*peer, (int)(size % (SHUT_RDWR + 1)));
		break;
	case 4:
		fd_close(peer);
		break;
	default:
		(void)!write(*peer, bytes, MIN(size, sizeof(bytes)));
	}
}

const struct kind kind_vsock = { .open = open_vsock, .request = request, .happen = happen };
