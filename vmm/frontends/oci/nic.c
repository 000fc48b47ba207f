/* Reads the address, routes and neighbours of a pod's NIC, which the guest takes over. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include "fd.h"
#include "host.h"

#define MAX_COLUMNS 12

/* Splits the next line of a table in /proc into columns. */
static bool read_row(FILE *table, char line[256], char *columns[MAX_COLUMNS])
{
	char *rest = NULL;

	if (!table || !fgets(line, 256, table))
		return false;
	for (int i = 0; i < MAX_COLUMNS; i++)
		columns[i] = strtok_r(i ? NULL : line, " \t\n", &rest) ?: "";
	return true;
}

static struct in_addr parse_hex(const char *text)
{
	return (struct in_addr){ (uint32_t)strtoul(text, NULL, 16) };
}

/* The guest must add the routes that have no gateway first, so the caller asks for those first. */
static int read_routes(struct nic *nic, bool by_gateway, struct error *err)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/self/net/route", "re");
	char line[256], *columns[MAX_COLUMNS], to[INET_ADDRSTRLEN];

	while (read_row(table, line, columns)) {
		struct in_addr destination = parse_hex(columns[1]), gateway = parse_hex(columns[2]);

		if (strcmp(columns[0], nic->name) == 0 && !!gateway.s_addr == by_gateway &&
		    texts_add(&nic->routes, err, "%s/%d%s%s",
			      inet_ntop(AF_INET, &destination, to, sizeof(to)),
			      __builtin_popcount(parse_hex(columns[7]).s_addr),
			      by_gateway ? " via " : "", by_gateway ? inet_ntoa(gateway) : "") < 0)
			return -1;
	}
	return 0;
}

static int read_neighbours(struct nic *nic, struct error *err)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/self/net/arp", "re");
	char line[256], *columns[MAX_COLUMNS];

	while (read_row(table, line, columns))
		if (strcmp(columns[5], nic->name) == 0 &&
		    strtoul(columns[2], NULL, 16) & ATF_PERM &&
		    texts_add(&nic->neighbours, err, "%s %s", columns[0], columns[3]) < 0)
			return -1;
	return 0;
}

static int read_link(struct nic *nic, struct error *err)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq mac = { 0 }, mtu = { 0 };

	memcpy(mac.ifr_name, nic->name, sizeof(nic->name));
	memcpy(mtu.ifr_name, nic->name, sizeof(nic->name));
	if (ioctl(control, SIOCGIFHWADDR, &mac) < 0 || ioctl(control, SIOCGIFMTU, &mtu) < 0)
		return fail_errno(err, "cannot examine the container's %s", nic->name);
	if (mac.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return fail(err,
			    "the container's %s is not Ethernet, so a guest cannot take its place",
			    nic->name);
	for (int i = 0; i < 6; i++)
		text_append(nic->mac, sizeof(nic->mac), "%s%02x", i ? ":" : "",
			    (uint8_t)mac.ifr_hwaddr.sa_data[i]);
	nic->mtu = (uint64_t)mtu.ifr_mtu;
	return 0;
}

static struct in_addr address_of(const struct sockaddr *address)
{
	return ((const struct sockaddr_in *)(const void *)address)->sin_addr;
}

int nic_find(struct nic *nic, struct error *err)
{
	struct ifaddrs *all;
	int count = 0;

	if (getifaddrs(&all) < 0)
		return fail_errno(err, "cannot list the container's addresses");
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET ||
		    one->ifa_flags & IFF_LOOPBACK || count++)
			continue;
		text_append(nic->name, sizeof(nic->name), "%s", one->ifa_name);
		text_append(nic->address, sizeof(nic->address), "%s/%d",
			    inet_ntoa(address_of(one->ifa_addr)),
			    __builtin_popcount(address_of(one->ifa_netmask).s_addr));
	}
	freeifaddrs(all);
	if (count > 1)
		return fail(err,
			    "the container has %d IPv4 addresses, and a guest can take only one",
			    count);
	if (count && (read_link(nic, err) < 0 || read_routes(nic, false, err) < 0 ||
		      read_routes(nic, true, err) < 0 || read_neighbours(nic, err) < 0))
		return -1;
	return count;
}
