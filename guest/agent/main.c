/* The agent: brings up any root file system, then runs tasks for the supervisor. */
#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include "cgroup.h"
#include "cloud.h"
#include "fd.h"
#include "gateway.h"
#include "init.h"
#include "serve.h"
#include "setup.h"
#include "wire.h"

/* This needs nothing of the sandbox, so a cached kernel has done it already. */
static int prepare(struct error *err)
{
	if (mounts_add_essential(err) < 0 || parameters_read_command_line(err) < 0)
		return -1;
	limits_raise_sysctls();
	limits_allow_huge_pages();
	mounts_add_customary();
	network_raise_loopback();
	return 0;
}

static int take_setup(struct error *err)
{
	AUTO_CLOSE int file = open("/" WIRE_SETUP_FILE, O_RDONLY | O_CLOEXEC);
	struct wire_setup setup;

	return file < 0 ? resume_await(err) : parameters_read_setup(file, &setup, err);
}

static int bring_up(bool serving, struct error *err)
{
	const char *root = parameter("root"), *address = parameter(WIRE_SETUP_ADDRESS);
	const char *hostname = parameter(WIRE_SETUP_HOSTNAME) ?: ROOT_SETUP_HOSTNAME;

	root_setup_keep_modules();
	/* Modules may be in the initrd or on the root, so look on both sides of the switch. */
	if (root && (drivers_load(DRIVER_FOR_DISKS, err) < 0 || root_enter(root, err) < 0))
		return -1;
	if (drivers_load((serving ? DRIVER_FOR_VSOCK : 0) |
				 (address || root_setup_has_gateway() ? DRIVER_FOR_NETWORK : 0),
			 err) < 0)
		return -1;
	if (root_setup_apply(err) < 0 || storage_mount(err) < 0 ||
	    root_setup_mount_modules(err) < 0 || cloud_seed(err) < 0)
		return -1;
	if (hostname_set(hostname) < 0)
		return fail_errno(err, "cannot set the hostname");
	if (parameter(WIRE_SETUP_MACHINE_ID))
		identity_assume(parameter(WIRE_SETUP_MACHINE_ID));
	/*
	 * A volume may have hidden the working directory. If it cannot be made, a command will
	 * report that.
	 */
	if (parameter(WIRE_SETUP_DIRECTORY))
		root_setup_directory(parameter(WIRE_SETUP_DIRECTORY), err);
	return network_configure(address, parameter(WIRE_SETUP_GATEWAY), err) < 0
		       ? -1
		       : gateway_start(err);
}

static int run_agent(char **argv, struct error *err)
{
	int how;

	if (prepare(err) < 0 || take_setup(err) < 0)
		return -1;
	bool serving = !parameter("vmm.console");
	if (bring_up(serving, err) < 0)
		return -1;
	if (!serving)
		return init_become(argv, err);
	cgroup_prepare();
	if ((parameter(WIRE_SETUP_INIT) && init_start(argv, err) < 0) || serve(&how, err) < 0)
		return -1;
	power_down(how);
	return fail_errno(err, "cannot power off");
}

int main(int argc, char **argv)
{
	struct error err;

	(void)argc;
	/*
	 * If it were run on a host by mistake, the agent would mount over its files and kill its
	 * processes.
	 */
	if (getpid() == 1)
		run_agent(argv, &err);
	else
		error_set(&err, 0, "only a guest's kernel starts this program");
	fprintf(stderr, WIRE_BOOT_FAILURE "%s\n", err.text);
	/* The kernel panics when we exit, and would leave the line half sent. */
	tcdrain(STDERR_FILENO);
	return EXIT_FAILURE;
}
