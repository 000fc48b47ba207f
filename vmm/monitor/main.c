/* The monitor: the life of one VM, from top to bottom. Only a supervisor starts it. */
#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "control.h"
#include "fd.h"
#include "filter.h"
#include "jail_child.h"
#include "machine.h"
#include "vsock/virtio_vsock.h"

#define FDS_BESIDE_VSOCK 256
#define KVM_WORKERS 4

static int enter_jail(const struct monitor_config *config, struct error *err)
{
	const struct jail_limits limits = {
		.fds = VSOCK_MAX_CONNECTIONS + FDS_BESIDE_VSOCK,
		.threads = 1 + config->boot.cpus + KVM_WORKERS + 2 * IO_URING_WORKERS,
		.file_bytes = config->largest_file_bytes,
		.root = -1,
	};

	/* Grow the descriptor table now. With threads, that waits for an RCU grace period. */
	close(fcntl(JAIL_CONTROL_FD, F_DUPFD, FDS_BESIDE_VSOCK - 1));
	return jail_enter(&limits, err);
}

static int open_event_loop(struct machine *machine, struct monitor_event *ready, struct error *err)
{
	machine->host.io = io_open_uring(machine->vm, err);
	machine->has_io_uring = machine->host.io;
	if (!machine->has_io_uring) {
		control_set_text(ready, err->text);
		machine->host.io = io_open_poll(err);
	}
	return machine->host.io ? 0 : -1;
}

static int load(struct machine *machine, struct error *err)
{
	const struct monitor_config *config = machine->config;

	if (config->is_restored)
		return restore_machine(machine, err);
	if (machine_resumes_kernel(machine))
		return restore_cached_kernel(machine, err);
	return boot_load(&machine->memory, &config->boot, config->fds[MONITOR_FD_KERNEL],
			 config->fds + MONITOR_FD_ARCHIVES, err);
}

static int build(struct machine *machine, struct monitor_config *config, uint64_t *milestones_ns,
		 struct error *err)
{
	struct monitor_request request;

	/* Do all that we can before the state arrives, since a migrating guest is then paused. */
	if (machine_assemble(machine, err) < 0 || vcpus_spawn(machine, err) < 0)
		return -1;
	milestones_ns[MONITOR_VM_MADE] = clock_now_ns();

	if (load(machine, err) < 0)
		return -1;
	for (int fd = MONITOR_FD_KVM; fd < MONITOR_FD_CONSOLE; fd++)
		fd_close(&config->fds[fd]);
	milestones_ns[MONITOR_LOADED] = clock_now_ns();

	if (!config->is_restored && control_await(MONITOR_START, &request, NULL, err) < 0)
		return -1;
	requests_listen(machine);
	return 0;
}

static int seal_jail(const struct machine *machine, const struct monitor_event *ready,
		     struct error *err)
{
	if (jail_seal(filter_choose(machine->has_io_uring, machine->config->is_savable), err) < 0)
		return -1;
	control_send(ready);
	return 0;
}

static int serve(struct machine *machine, struct error *err)
{
	struct io *io = machine->host.io;

	while (!machine->stopped || !serial_is_drained(&machine->serial)) {
		if (io_run(io, true, err) < 0)
			return -1;
		if (machine->pause)
			pause_advance(machine);
	}
	control_send(&machine->stop_event);
	while (io_has_tasks(io) || !vsock_is_drained(machine->slots[LAYOUT_SLOT_VSOCK]))
		if (io_run(io, true, err) < 0)
			return -1;
	return 0;
}

static int run(struct error *err)
{
	static struct monitor_config config;
	static struct machine machine = { .config = &config, .vm = -1 };
	struct monitor_event ready = { .kind = MONITOR_READY };

	control_receive_config(&config);
	if (enter_jail(&config, err) < 0)
		return -1;
	ready.ready.milestones_ns[MONITOR_JAILED] = clock_now_ns();
	if ((!config.probe && machine_create(&machine, err) < 0) ||
	    open_event_loop(&machine, &ready, err) < 0)
		return -1;
	if (config.probe)
		return seal_jail(&machine, &ready, err);
	if (build(&machine, &config, ready.ready.milestones_ns, err) < 0 ||
	    seal_jail(&machine, &ready, err) < 0)
		return -1;
	vcpus_start(&machine);
	return serve(&machine, err);
}

int main(void)
{
	struct error err;

	if (run(&err) < 0)
		jail_fail(&err);
	_exit(EXIT_SUCCESS);
}
