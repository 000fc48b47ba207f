/*
 * A monitor with no VM, for tests of the gateway. Its network and mount namespaces are the guest:
 * the frames go to a TAP there. Its initramfs stays open as descriptor 100.
 */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "control.h"
#include "fd.h"
#include "jail_child.h"
#include "jail_private.h"

static int open_tap(void)
{
	struct ifreq request = { .ifr_name = "eth0",
				 .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
	int tap = open("/dev/net/tun", O_RDWR);

	return ioctl(tap, TUNSETIFF, &request) < 0 ||
			       ioctl(tap, TUNSETVNETHDRSZ,
				     &(int){ sizeof(struct virtio_net_hdr_v1) }) < 0 ||
			       ioctl(tap, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) < 0
		       ? -1
		       : tap;
}

/* Each way has a process, so that neither waits for the other. */
static void copy(int from, int to)
{
	static char frame[128 * KIB];

	for (ssize_t size = 1; size;) {
		poll(&(struct pollfd){ .fd = from, .events = POLLIN }, 1, -1);
		size = read(from, frame, sizeof(frame));
		if (size > 0)
			fd_write_all(to, frame, (size_t)size);
	}
}

int main(void)
{
	static struct monitor_config config;
	const struct jail_notice sealed = { JAIL_NOTICE_MARK, JAIL_NOTICE_SEALED,
					    .layers = JAIL_ALL_LAYERS };
	int tap = open_tap();

	control_receive_config(&config);
	if (tap < 0 || unshare(CLONE_NEWNS) < 0)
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
