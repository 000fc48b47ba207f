/* The agent: brings up any root file system, then runs tasks for the supervisor. */
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "serve.h"
#include "setup.h"
#include "wire.h"

#define HOSTNAME "sandbox"

static int bring_up(bool serving, struct error *err)
{
	const char *root = parameter("root"), *address = parameter("vmm.ip");

	/* Modules may be in the initrd or on the root, so look on both sides of the switch. */
	if (root && (drivers_load(DRIVER_FOR_DISKS, err) < 0 || root_enter(root, err) < 0))
		return -1;
	if (drivers_load((serving ? DRIVER_FOR_VSOCK : 0) | (address ? DRIVER_FOR_NETWORK : 0),
			 err) < 0)
		return -1;
	if (sethostname(HOSTNAME, strlen(HOSTNAME)) < 0)
		return fail_errno(err, "cannot set the hostname");
	mounts_add_customary();
	if (storage_mount(err) < 0)
		return -1;
	return network_configure(address, parameter("vmm.gateway"), err);
}

/* Looks where the kernel would have. */
static int become_init(char **argv, struct error *err)
{
	static const char *const usual[] = { "/sbin/init", "/etc/init", "/bin/init", "/bin/sh" };
	const char *named = parameter("init");

	if (!named && !parameter("root") && access("/init", F_OK) == 0)
		named = "/init";
	FOR_EACH (path, usual) {
		argv[0] = (char *)(named ? named : *path);
		execv(argv[0], argv);
		if (named || errno != ENOENT)
			return fail_errno(err, "cannot run %s", argv[0]);
	}
	return fail(err, "the root has no /sbin/init and no /bin/sh; name a command after --");
}

static int live(char **argv, struct error *err)
{
	int how;

	if (mounts_add_essential(err) < 0 || parameters_read(err) < 0)
		return -1;
	bool serving = !parameter("vmm.console");
	if (bring_up(serving, err) < 0)
		return -1;
	if (!serving)
		return become_init(argv, err);
	if (serve(&how, err) < 0)
		return -1;
	power_down(how);
	return fail_errno(err, "cannot power off");
}

int main(int argc, char **argv)
{
	struct error err;

	(void)argc;
	/* Run by mistake on a host, it would mount over it and end its processes. */
	if (getpid() == 1)
		live(argv, &err);
	else
		error_set(&err, 0, "only a guest's kernel starts this program");
	fprintf(stderr, WIRE_BOOT_FAILURE "%s\n", err.text);
	/* The kernel panics when we exit, and would leave the line half sent. */
	tcdrain(STDERR_FILENO);
	return EXIT_FAILURE;
}
