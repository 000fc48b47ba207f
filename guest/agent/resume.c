/*
 * The agent's part in the kernel cache. All sandboxes that resume a kernel share what happened
 * before the wait in this file. So nothing before it may use a random number, or make Linux draw
 * one of the keys that it makes at their first use, such as its boot id and those of TCP and UDP.
 */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "wall_clock.h"

#define FIRST_PORT 1
#define RESIZE_POLL_US 100

/* Returns in each sandbox, where the connection is reset. */
static int wait_to_be_saved(struct error *err)
{
	AUTO_CLOSE int fd = network_dial_host(FIRST_PORT, WIRE_SETUP_PORT);
	char byte = 0;

	if (fd < 0 || write(fd, &byte, 1) < 0)
		return fail_errno(err, "there is no setup, and the host does not answer");
	return read(fd, &byte, 1) > 0 ? fail(err, "the host has answered too early") : 0;
}

/* The driver learns the new size from an interrupt, but does not look for partitions again. */
static int take_disk(unsigned index, struct error *err)
{
	char path[] = "/dev/vda";

	path[sizeof(path) - 2] = (char)('a' + index);
	AUTO_CLOSE int disk = open(path, O_RDONLY | O_CLOEXEC);
	if (disk < 0)
		return fail_errno(err, "cannot open %s", path);
	while (lseek(disk, 0, SEEK_END) == 0)
		usleep(RESIZE_POLL_US);
	/* As in a boot, a partition table that cannot be read is no error. */
	ioctl(disk, BLKRRPART);
	return 0;
}

int resume_await(struct error *err)
{
	struct wire_setup setup;

	if (wait_to_be_saved(err) < 0)
		return -1;
	AUTO_CLOSE int fd = network_dial_host(FIRST_PORT + 1, WIRE_SETUP_PORT);
	if (fd < 0)
		return fail_errno(err, "cannot ask the host for the setup");
	if (parameters_read_setup(fd, &setup, err) < 0)
		return -1;
	wall_clock_set(setup.wall_ns);
	if (identity_reseed(setup.seed, err) < 0 || network_set_mac(setup.mac, err) < 0)
		return -1;
	for (unsigned i = 0; i < setup.disks; i++)
		if (take_disk(i, err) < 0)
			return -1;
	return 0;
}
