#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "fd.h"
#include "rig.h"
#include "virtio_devices.h"

static int ends[2];
static bool is_plugged;

static struct virtio_device *open_net(void)
{
	make_sockets(SOCK_SEQPACKET, ends);
	is_plugged = !take_below(input, 2);
	return virtio_net_open(&host, is_plugged ? ends[0] : -1, (const uint8_t *)"\2mac!!",
			       &problem);
}

static struct virtio_net_hdr_v1 take_header(void)
{
	uint64_t choices = take(input, 1);

	return (struct virtio_net_hdr_v1){ .flags = choices % 4, .gso_type = choices / 4 % 8 };
}

static void request(void)
{
	struct virtio_net_hdr_v1 header = take_header();
	bool is_sent = take_below(input, 2);
	uint64_t size = take_number(input);

	driver_offer(is_sent, (struct iovec){ &header, is_sent ? sizeof(header) : 0 },
		     is_sent ? size : 0, is_sent ? 0 : size);
}

static void relieve(void)
{
	drain(ends[1]);
}

static void happen(void)
{
	static const uint8_t frame[80 * KIB];
	struct virtio_net_hdr_v1 header = take_header();
	uint64_t what = take_below(input, 8), size = take_number(input);

	if (!is_plugged)
		virtio_net_plug(device, ends[0]);
	is_plugged = true;
	if (what == 7)
		fd_close(&ends[1]);
	else if (what == 6)
		relieve();
	else
		(void)!writev(ends[1],
			      (struct iovec[]){ { &header, sizeof(header) },
						{ (void *)frame, MIN(size, sizeof(frame)) } },
			      2);
}

const struct kind kind_net = {
	.open = open_net, .request = request, .happen = happen, .relieve = relieve
};
