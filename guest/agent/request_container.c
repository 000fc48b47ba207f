/* Sets the guest up as a container, by the steps that the host sends. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "ipv4.h"
#include "request_private.h"
#include "setup.h"
#include "text.h"
#include "tree.h"

#define MAX_WORDS 6

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

/*
 * The hostname is set after all other steps, since one of them may mount an /etc/hosts that has it
 * already.
 */
static char hostname[HOST_NAME_MAX + 1];

static int note_hostname(char **words)
{
	hostname[0] = '\0';
	errno = EINVAL;
	return text_append(hostname, sizeof(hostname), "%s", words[0]) ? 0 : -1;
}

static int set_sysctl(char **words)
{
	return limits_set_sysctl(words[0], words[1]);
}

static int control_network(unsigned long request, void *argument)
{
	AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM, 0);

	return ioctl(control, request, argument);
}

static bool parse_mac(const char *text, struct sockaddr *address)
{
	errno = EINVAL;
	address->sa_family = ARPHRD_ETHER;
	return ether_aton_r(text, (struct ether_addr *)address->sa_data);
}

static int set_mac(char **words)
{
	struct ifreq request = { .ifr_name = NETWORK_CARD };

	return parse_mac(words[0], &request.ifr_hwaddr) ? control_network(SIOCSIFHWADDR, &request)
							: -1;
}

static int set_mtu(char **words)
{
	struct ifreq request = { .ifr_name = NETWORK_CARD, .ifr_mtu = (int)number(words[0]) };

	return control_network(SIOCSIFMTU, &request);
}

static int set_address(char **words)
{
	struct error ignored;

	return network_configure(words[0], NULL, &ignored);
}

static int add_route(char **words)
{
	struct ipv4_network network;
	uint32_t gateway = 0;

	errno = EINVAL;
	if (!ipv4_parse_network(words[0], &network) ||
	    (words[1][0] && !ipv4_parse(words[1], &gateway)))
		return -1;
	struct rtentry route = { .rt_dst = network_socket_address(network.address),
				 .rt_genmask = network_socket_address(network.mask),
				 .rt_gateway = network_socket_address(gateway),
				 .rt_flags = gateway ? RTF_UP | RTF_GATEWAY : RTF_UP,
				 .rt_dev = NETWORK_CARD };
	return control_network(SIOCADDRT, &route) < 0 && errno != EEXIST ? -1 : 0;
}

static int add_neighbour(char **words)
{
	struct arpreq request = { .arp_flags = ATF_COM | ATF_PERM, .arp_dev = NETWORK_CARD };
	uint32_t address;

	if (!parse_mac(words[1], &request.arp_ha) || !ipv4_parse(words[0], &address))
		return -1;
	request.arp_pa = network_socket_address(address);
	return control_network(SIOCSARP, &request);
}

/*
 * Sets the mode and owner of a file or a directory. WORDS begins with its path, mode, user and
 * group.
 */
static int set_mode_and_owner(char **words)
{
	return lchown(words[0], (uid_t)number(words[2]), (gid_t)number(words[3]))
		       ?: chmod(words[0], (mode_t)number(words[1]));
}

static int make_directory(char **words)
{
	return tree_make_parents(words[0], 0700) < 0 || tree_remove(AT_FDCWD, words[0]) < 0 ||
			       mkdir(words[0], 0700) < 0
		       ? -1
		       : set_mode_and_owner(words);
}

static int make_file(char **words)
{
	AUTO_CLOSE int file =
		tree_make_parents(words[0], 0700) < 0 || tree_remove(AT_FDCWD, words[0]) < 0
			? -1
			: open(words[0], O_WRONLY | O_CREAT | O_EXCL, 0600);
	char data[64 * KIB];

	for (uint64_t left = number(words[4]), size; file >= 0 && left; left -= size)
		if (!(size = fread(data, 1, MIN(left, sizeof(data)), stdin)) ||
		    fd_write_all(file, data, size) < 0)
			return -1;
	return file < 0 ? -1 : set_mode_and_owner(words);
}

static int make_link(char **words)
{
	return symlink(words[1], words[0]);
}

static int make_mount_point(const char *path, bool is_directory)
{
	if (access(path, F_OK) == 0)
		return 0;
	/* Remove a dangling link, such as a resolv.conf that points to a file of systemd's. */
	unlink(path);
	if (tree_make_parents(path, 0755) < 0)
		return -1;
	return is_directory ? mkdir(path, 0755) : mknod(path, 0644, 0);
}

static int bind_copy(char **words)
{
	struct stat status;

	if (stat(words[1], &status) < 0 || make_mount_point(words[0], S_ISDIR(status.st_mode)) < 0)
		return -1;
	return mount(words[1], words[0], NULL, MS_BIND, NULL);
}

static int mount_memory(char **words)
{
	return make_mount_point(words[0], true) ?: mount("tmpfs", words[0], "tmpfs", 0, words[1]);
}

static int restrict_mount(char **words)
{
	return mount(NULL, words[0], NULL, MS_REMOUNT | MS_BIND | number(words[1]), NULL);
}

static const struct step {
	const char *name;
	size_t words;
	int (*take)(char **words);
	const char *failure;
} steps[] = {
	{ "hostname", 1, note_hostname, "set the hostname" },
	{ "sysctl", 2, set_sysctl, "set the sysctl" },
	{ "mac", 1, set_mac, "take the MAC address" },
	{ "mtu", 1, set_mtu, "take the MTU" },
	{ "address", 1, set_address, "take the address" },
	{ "route", 2, add_route, "add the route to" },
	{ "neighbour", 2, add_neighbour, "add the neighbour" },
	{ "directory", 4, make_directory, "copy in" },
	{ "file", 5, make_file, "copy in" },
	{ "link", 2, make_link, "copy in" },
	{ "bind", 2, bind_copy, "mount on" },
	{ "tmpfs", 2, mount_memory, "mount a tmpfs on" },
	{ "restrict", 2, restrict_mount, "restrict the mount on" },
};

int request_set_up_container(struct error *err)
{
	static char *words[MAX_WORDS];
	static size_t capacities[MAX_WORDS];

	while (getdelim(&words[0], &capacities[0], '\0', stdin) > 0) {
		const struct step *step = steps;

		if (!words[0][0])
			return hostname[0] && hostname_set(hostname) < 0
				       ? fail_errno(err, "the guest cannot set the hostname")
				       : 0;
		while (step < steps + ARRAY_LEN(steps) && strcmp(step->name, words[0]) != 0)
			step++;
		if (step == steps + ARRAY_LEN(steps))
			return errno = EINVAL, fail(err, AGENT_REQUEST_UNKNOWN);
		for (size_t i = 1; i <= step->words; i++)
			if (getdelim(&words[i], &capacities[i], '\0', stdin) <= 0)
				return errno = EIO, fail(err, "the arrangement is cut short");
		if (step->take(words + 1) < 0)
			return fail_errno(err, "the guest cannot %s %s", step->failure, words[1]);
	}
	return errno = EIO, fail(err, "the arrangement is cut short");
}
