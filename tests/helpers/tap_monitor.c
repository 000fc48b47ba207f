/*
 * A monitor with no VM, for tests of the gateway. Its network and mount namespaces are the guest:
 * the frames go to a TAP there. Its initramfs stays open as descriptor 100.
 *
 * The guest may send a frame of type ETH_P_SETTINGS, with a struct settings for the link.
 */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control.h"
#include "fd.h"
#include "jail_child.h"
#include "jail_private.h"
#include "packet.h"

#define ETH_P_SETTINGS 0x88b6 /* for local experiments; rogue_stack.c is driven by 0x88b5 */
#define MAX_LATE_MS 5

struct frame {
	struct virtio_net_hdr_v1 header;
	uint8_t bytes[PACKET_MAX_FRAME_BYTES];
};

/* Both processes share them. */
static struct settings {
	uint8_t offloads; /* TUN_F_ flags */
	uint8_t seed;
	uint8_t lost, late, doubled; /* Each is a percentage of TCP's segments. */
} * settings;

static int tap;

static int open_tap(void)
{
	struct ifreq request = { .ifr_name = "eth0",
				 .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };

	tap = open("/dev/net/tun", O_RDWR);
	settings = mmap(NULL, sizeof(*settings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	if (settings == MAP_FAILED || ioctl(tap, TUNSETIFF, &request) < 0 ||
	    ioctl(tap, TUNSETVNETHDRSZ, &(int){ sizeof(struct virtio_net_hdr_v1) }) < 0)
		return -1;
	settings->offloads = TUN_F_CSUM | TUN_F_TSO4;
	return ioctl(tap, TUNSETOFFLOAD, settings->offloads);
}

/* Does what the real NIC does to a frame's header. Returns false if the frame goes no further. */
static bool admit(struct frame *frame, bool is_from_guest)
{
	struct virtio_net_hdr_v1 *header = &frame->header;

	if (!is_from_guest) {
		header->flags &= VIRTIO_NET_HDR_F_NEEDS_CSUM;
		return (!header->flags || settings->offloads & TUN_F_CSUM) &&
		       (!header->gso_type || settings->offloads & TUN_F_TSO4);
	}
	header->num_buffers = settings->offloads;
	if (load16(frame->bytes + offsetof(struct ethhdr, h_proto)) != ETH_P_SETTINGS)
		return true;
	memcpy(settings, frame->bytes + ETH_HLEN, sizeof(*settings));
	ioctl(tap, TUNSETOFFLOAD, settings->offloads);
	return false;
}

/* Nothing repeats a reset, so none is harmed. */
static bool suffers(const struct frame *frame, size_t size, uint8_t percent)
{
	static unsigned short state[3];
	static uint8_t seed;
	struct packet packet;

	if (seed != settings->seed)
		state[2] = seed = settings->seed;
	return percent &&
	       packet_parse(frame->bytes, size - sizeof(frame->header), &packet) == PACKET_IP &&
	       packet.protocol == IPPROTO_TCP && !(packet.flags & TH_RST) &&
	       nrand48(state) % 100 < percent;
}

/* Each way has a process, so that neither waits for the other. */
static void copy(int from, int to)
{
	static struct frame frame, late;
	size_t late_size = 0;

	for (ssize_t size = 1; size;) {
		struct pollfd input = { .fd = from, .events = POLLIN };

		size = poll(&input, 1, late_size ? MAX_LATE_MS : -1) > 0
			       ? read(from, &frame, sizeof(frame))
			       : -1;
		bool passes = size > 0 && admit(&frame, from == tap) &&
			      !suffers(&frame, (size_t)size, settings->lost);
		if (passes && !late_size && suffers(&frame, (size_t)size, settings->late)) {
			memcpy(&late, &frame, late_size = (size_t)size);
			continue;
		}
		if (passes)
			fd_write_all(to, &frame, (size_t)size);
		if (passes && suffers(&frame, (size_t)size, settings->doubled))
			fd_write_all(to, &frame, (size_t)size);
		if (late_size)
			fd_write_all(to, &late, late_size);
		late_size = 0;
	}
}

int main(void)
{
	static struct monitor_config config;
	const struct jail_notice sealed = { JAIL_NOTICE_MARK, JAIL_NOTICE_SEALED,
					    .layers = JAIL_ALL_LAYERS };
	int result = open_tap();

	control_receive_config(&config);
	if (result < 0 || unshare(CLONE_NEWNS) < 0)
		return EXIT_FAILURE;
	dup2(config.fds[MONITOR_FD_ARCHIVES], 100);
	jail_write(&sealed, sizeof(sealed));
	control_send(&(struct monitor_event){ .kind = MONITOR_READY });
	dprintf(config.fds[MONITOR_FD_CONSOLE], "ready\n");
	if (fork())
		copy(tap, config.fds[MONITOR_FD_FRAMES]);
	else
		copy(config.fds[MONITOR_FD_FRAMES], tap);
	return EXIT_SUCCESS;
}
