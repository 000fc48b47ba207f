/* Loopback, vsock, and the network card if it was given an address. */
#include <arpa/inet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/vm_sockets.h>

#include "fd.h"
#include "ipv4.h"
#include "setup.h"
#include "wire.h"

struct sockaddr network_socket_address(uint32_t address)
{
	union {
		struct sockaddr_in ipv4;
		struct sockaddr any;
	} both = { .ipv4 = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(address) } };

	return both.any;
}

int network_open_stream(int family, int flags)
{
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

	if (fd >= 0)
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ true }, sizeof(int));
	return fd;
}

int network_dial_loopback(int family, uint16_t port, int flags)
{
	const struct sockaddr_in ipv4 = { .sin_family = AF_INET,
					  .sin_port = htons(port),
					  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6,
					   .sin6_port = htons(port),
					   .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	AUTO_CLOSE int fd = network_open_stream(family, flags);

	if (fd < 0)
		return -1;
	int result = family == AF_INET ? connect(fd, (const struct sockaddr *)&ipv4, sizeof(ipv4))
				       : connect(fd, (const struct sockaddr *)&ipv6, sizeof(ipv6));
	return result == 0 || errno == EINPROGRESS ? fd_take(&fd) : -1;
}

int network_dial_host(uint32_t own_port, uint32_t host_port)
{
	AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const struct sockaddr_vm ours = { AF_VSOCK, .svm_cid = VMADDR_CID_ANY,
					  .svm_port = own_port };
	const struct sockaddr_vm host = { AF_VSOCK, .svm_cid = VMADDR_CID_HOST,
					  .svm_port = host_port };
	const uint64_t credit = WIRE_WIDE_WINDOW;

	/*
	 * With this much credit, a whole window can come with one interrupt. A failure only costs
	 * speed.
	 */
	setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_BUFFER_MAX_SIZE, &credit, sizeof(credit));
	setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_BUFFER_SIZE, &credit, sizeof(credit));
	if (fd < 0 || bind(fd, (const struct sockaddr *)&ours, sizeof(ours)) < 0 ||
	    connect(fd, (const struct sockaddr *)&host, sizeof(host)) < 0)
		return -1;
	return fd_take(&fd);
}

static int set_up(int control, const char *name)
{
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (ioctl(control, SIOCGIFFLAGS, &request) < 0)
		return -1;
	request.ifr_flags |= IFF_UP;
	return ioctl(control, SIOCSIFFLAGS, &request);
}

/* A kernel with no TCP/IP can still run a task. */
void network_raise_loopback(void)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	set_up(control, "lo");
}

int network_set_mac(const uint8_t mac[6], struct error *err)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = NETWORK_CARD, .ifr_hwaddr.sa_family = ARPHRD_ETHER };

	memcpy(request.ifr_hwaddr.sa_data, mac, 6);
	return ioctl(control, SIOCSIFHWADDR, &request) < 0
		       ? fail_errno(err, "cannot give " NETWORK_CARD " its hardware address")
		       : 0;
}

static int set_address(int control, unsigned long which, uint32_t address)
{
	struct ifreq request = { .ifr_name = NETWORK_CARD,
				 .ifr_addr = network_socket_address(address) };

	return ioctl(control, which, &request);
}

/* The route to the gateway itself lets it lie outside the card's own network. */
static int set_gateway(int control, uint32_t gateway)
{
	struct rtentry direct = { .rt_dst = network_socket_address(gateway),
				  .rt_flags = RTF_UP | RTF_HOST,
				  .rt_dev = NETWORK_CARD };
	struct rtentry other = { .rt_dst = network_socket_address(0),
				 .rt_genmask = network_socket_address(0),
				 .rt_gateway = network_socket_address(gateway),
				 .rt_flags = RTF_UP | RTF_GATEWAY };

	if (ioctl(control, SIOCADDRT, &other) == 0)
		return 0;
	return ioctl(control, SIOCADDRT, &direct) < 0 ? -1 : ioctl(control, SIOCADDRT, &other);
}

static int raise_card(int control, struct ipv4_network network)
{
	return set_address(control, SIOCSIFADDR, network.address) < 0 ||
			       set_address(control, SIOCSIFNETMASK, network.mask) < 0
		       ? -1
		       : set_up(control, NETWORK_CARD);
}

/* With no IPv6 the card is silent until it is used, and the gateway need not start before. */
int network_use_gateway(struct error *err)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq large = { .ifr_name = NETWORK_CARD, .ifr_mtu = WIRE_MTU };

	file_write_text("/proc/sys/net/ipv6/conf/" NETWORK_CARD "/disable_ipv6", "1");
	if (ioctl(control, SIOCSIFMTU, &large) < 0 ||
	    raise_card(control, (struct ipv4_network){ WIRE_GUEST_ADDRESS, WIRE_GUEST_MASK }) < 0 ||
	    set_gateway(control, WIRE_GATEWAY_ADDRESS) < 0)
		return fail_errno(err, "cannot set up " NETWORK_CARD);
	return 0;
}

int network_configure(const char *address, const char *gateway, struct error *err)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ipv4_network network;
	uint32_t router;

	errno = EINVAL;
	if (address && (!ipv4_parse_network(address, &network) || raise_card(control, network) < 0))
		return fail_errno(err, "cannot give " NETWORK_CARD " the address %s", address);
	if (gateway && (!ipv4_parse(gateway, &router) || set_gateway(control, router) < 0))
		return fail_errno(err, "cannot route through %s", gateway);
	return 0;
}
