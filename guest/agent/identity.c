/* Gives a clone its own identity: random numbers, a machine id, a boot id and an SSH host key. */
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"

#define MACHINE_ID_IN_MEMORY "/dev/.vmm-machine-id"
#define SSH_HOST_KEY "/dev/.vmm/ssh/host" /* The next SSH connection makes a new one. */

int identity_reseed(const uint8_t seed[WIRE_SEED_BYTES], struct error *err)
{
	struct {
		int bits, size;
		uint8_t bytes[WIRE_SEED_BYTES];
	} entropy = { .bits = 8 * WIRE_SEED_BYTES, .size = WIRE_SEED_BYTES };
	AUTO_CLOSE int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);

	memcpy(entropy.bytes, seed, sizeof(entropy.bytes));
	return fd < 0 || ioctl(fd, RNDADDENTROPY, &entropy) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0
		       ? fail_errno(err, "cannot reseed the kernel's random numbers")
		       : 0;
}

/* An id is as long as the one that it replaces, so the file need not be emptied first. */
static bool write_id(const char *path, const char *id)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0444);

	return fd >= 0 && dprintf(fd, "%s\n", id) > 0;
}

void identity_assume(const char *machine_id)
{
	unlink(SSH_HOST_KEY);
	if (!write_id(ROOT_SETUP_MACHINE_ID, machine_id) &&
	    write_id(MACHINE_ID_IN_MEMORY, machine_id))
		mount(MACHINE_ID_IN_MEMORY, ROOT_SETUP_MACHINE_ID, NULL, MS_BIND, NULL);
	if (access(ROOT_SETUP_DBUS_ID, F_OK) == 0)
		write_id(ROOT_SETUP_DBUS_ID, machine_id);
}

static bool read_boot_id(uint8_t bytes[16])
{
	char text[40], *next = text;

	if (file_read_text("/proc/sys/kernel/random/boot_id", text, sizeof(text)) < 0 ||
	    strlen(text) < strlen("01234567-0123-0123-0123-0123456789ab"))
		return false;
	for (int i = 0; i < 16; i++, next += 2) {
		next += *next == '-';
		bytes[i] = (uint8_t)strtoul((char[]){ next[0], next[1], '\0' }, NULL, 16);
	}
	return true;
}

/*
 * The boot id is a static variable of drivers/char/random.c. The lines of /proc/iomem are "FIRST-
 * LAST : NAME".
 */
struct wire_boot_id identity_locate_boot_id(void)
{
	AUTO_FCLOSE FILE *ranges = fopen("/proc/iomem", "re");
	struct wire_boot_id id = { 0 };

	for (char line[128], *dash; ranges && fgets(line, sizeof(line), ranges);) {
		if (!strstr(line, " : Kernel bss") || !read_boot_id((uint8_t *)id.value))
			continue;
		id.address = strtoull(line, &dash, 16);
		id.size = strtoull(dash + 1, NULL, 16) + 1 - id.address;
		break;
	}
	return id;
}
