#include "tap.h"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if_tun.h>
#include <linux/virtio_net.h>

#include "clock.h"
#include "fd.h"
#include "text.h"

/* The kernel takes an ended monitor's ring apart in the background, and the TAP only then. */
#define BUSY_GRACE_MS 500

static int attach(int tap, struct ifreq *request)
{
	uint64_t deadline_ns = clock_after_ms(BUSY_GRACE_MS);
	int result;

	while ((result = ioctl(tap, TUNSETIFF, request)) < 0 && errno == EBUSY &&
	       clock_now_ns() < deadline_ns)
		poll(NULL, 0, 5);
	return result;
}

static int explain(const char *name, struct error *err)
{
	switch (errno) {
	case EBUSY:
		return fail(err, "the TAP %s is in use by another program", name);
	case EINVAL:
		return fail(err, "the interface %s is not a TAP with a single queue", name);
	case EPERM:
		return fail(err,
			    "the TAP %s belongs to another user; make one with: "
			    "sudo ip tuntap add NAME mode tap user $USER",
			    name);
	default:
		return fail_errno(err, "cannot attach to the TAP %s", name);
	}
}

int tap_open(const char *name, struct error *err)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
	const int header_bytes = sizeof(struct virtio_net_hdr_v1);

	/* For root, a misspelt name would make a new interface that leads nowhere. */
	if (!text_append(request.ifr_name, sizeof(request.ifr_name), "%s", name) ||
	    !if_nametoindex(name))
		return fail(err,
			    "there is no interface %s; make it with: "
			    "sudo ip tuntap add %s mode tap user $USER",
			    name, name);
	AUTO_CLOSE int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (tap < 0)
		return fail_errno(err, "cannot open /dev/net/tun");
	if (attach(tap, &request) < 0 || ioctl(tap, TUNSETVNETHDRSZ, &header_bytes) < 0)
		return explain(name, err);
	return fd_take(&tap);
}

/* A reverse ARP request (RFC 903) needs no IP address, and other hosts ignore it. */
void tap_announce(int tap, const uint8_t mac[6])
{
	struct {
		struct virtio_net_hdr_v1 header;
		uint8_t to[6], from[6], request[10], sender[10], target[10], padding[18];
	} frame = { .request = { 0x80, 0x35, 0, 1, 8, 0, 6, 4, 0, 3 } };

	memset(frame.to, UINT8_MAX, sizeof(frame.to));
	memcpy(frame.from, mac, ETH_ALEN);
	memcpy(frame.sender, mac, ETH_ALEN);
	memcpy(frame.target, mac, ETH_ALEN);
	(void)!write(tap, &frame, sizeof(frame));
}
