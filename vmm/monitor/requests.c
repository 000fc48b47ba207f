/* Handles the supervisor's requests, on the I/O thread. */
#include <unistd.h>

#include "jail_child.h"
#include "machine.h"
#include "virtio_devices.h"
#include "vsock/virtio_vsock.h"

static void handle(struct machine *machine, const struct monitor_request *request, int fd)
{
	struct virtio_device *vsock = machine->slots[LAYOUT_SLOT_VSOCK];

	switch ((enum monitor_request_kind)request->kind) {
	case MONITOR_CALL:
		if (fd >= 0)
			vsock_call(vsock, request->guest_port, fd);
		break;
	case MONITOR_ANSWER:
		vsock_answer(vsock, request->id, fd);
		break;
	case MONITOR_SET_RATES:
		machine->rates = request->rates;
		machine_throttle(machine, &machine->rates);
		break;
	case MONITOR_PLUG:
		virtio_net_plug(machine->slots[LAYOUT_SLOT_NET], fd);
		break;
	case MONITOR_ISOLATE:
		virtio_net_plug(machine->slots[LAYOUT_SLOT_NET], -1);
		vsock_reset_others(vsock, request->host_port);
		break;
	case MONITOR_START:
	case MONITOR_LOAD:
		break;
	case MONITOR_HOLD:
		vcpus_hold(machine);
		break;
	case MONITOR_PAUSE:
		pause_begin(machine, request);
		break;
	case MONITOR_RESUME:
		pause_end(machine);
		break;
	case MONITOR_COPY:
		copy_begin(machine, request->flags, fd);
		break;
	case MONITOR_PUSH_LAYER:
		disk_push_layer(machine_disk(machine, 0), fd);
		break;
	case MONITOR_MERGE_LAYERS:
		disk_merge_layers(machine_disk(machine, 0), request->kept, fd);
		break;
	case MONITOR_KEEP_RESERVE:
		machine->reserve = fd;
		break;
	case MONITOR_STOP_LOGGING:
		machine_stop_logging(machine);
		break;
	}
}

static void request_waiting(struct io_op *op, int result)
{
	struct machine *machine = CONTAINER_OF(op, struct machine, control);
	struct monitor_request request;
	int socket;

	/* The supervisor has gone, so the parent-death signal is about to end us anyway. */
	if (result < 0 || !jail_read(&request, sizeof(request), &socket, 1))
		_exit(EXIT_FAILURE);
	handle(machine, &request, socket);
	io_submit(machine->host.io, op);
}

void requests_listen(struct machine *machine)
{
	machine->control = (struct io_op){ .opcode = IO_WAIT_READABLE,
					   .fd = JAIL_CONTROL_FD,
					   .done = request_waiting };
	io_submit(machine->host.io, &machine->control);
}
