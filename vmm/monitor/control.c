#include "control.h"

#include <unistd.h>

#include "fd.h"
#include "jail_child.h"
#include "virtio_devices.h"
#include "vsock/virtio_vsock.h"

void control_receive_config(struct monitor_config *config)
{
	int received[MONITOR_FD_COUNT], *next = received;

	jail_begin(config, sizeof(*config), received, ARRAY_LEN(received));
	FOR_EACH (fd, config->fds)
		if (*fd >= 0)
			*fd = *next++;
}

int control_await(enum monitor_order_kind kind, struct monitor_order *order, int *fd,
		  struct error *err)
{
	if (!jail_read(order, sizeof(*order), fd, fd != NULL) || order->kind != kind)
		return fail(err, "the monitor got no order to start");
	return 0;
}

static void obey(struct machine *machine, const struct monitor_order *order, int fd)
{
	struct virtio_device *vsock = machine->slots[LAYOUT_SLOT_VSOCK];

	switch ((enum monitor_order_kind)order->kind) {
	case MONITOR_CALL:
		if (fd >= 0)
			vsock_call(vsock, order->guest_port, fd);
		break;
	case MONITOR_ANSWER:
		vsock_answer(vsock, order->ticket, fd);
		break;
	case MONITOR_SET_RATES:
		machine->rates = order->rates;
		machine_throttle(machine, &machine->rates);
		break;
	case MONITOR_PLUG:
		virtio_net_plug(machine->slots[LAYOUT_SLOT_NET], fd);
		break;
	case MONITOR_ISOLATE:
		virtio_net_plug(machine->slots[LAYOUT_SLOT_NET], -1);
		vsock_reset_others(vsock, order->host_port);
		break;
	case MONITOR_START:
	case MONITOR_LOAD:
		break;
	case MONITOR_HOLD:
		vcpus_hold(machine);
		break;
	case MONITOR_PAUSE:
		pause_begin(machine, order);
		break;
	case MONITOR_RESUME:
		pause_end(machine);
		break;
	case MONITOR_COPY:
		copy_begin(machine, order->flags, fd);
		break;
	case MONITOR_PUSH_LAYER:
		disk_push_layer(machine_disk(machine, 0), fd);
		break;
	case MONITOR_MERGE_LAYERS:
		disk_merge_layers(machine_disk(machine, 0), order->kept, fd);
		break;
	case MONITOR_KEEP_RESERVE:
		machine->reserve = fd;
		break;
	}
}

static void order_waiting(struct io_op *op, int result)
{
	struct machine *machine = CONTAINER_OF(op, struct machine, control);
	struct monitor_order order;
	int socket;

	/* The supervisor has gone, and the signal that follows from that is on its way. */
	if (result < 0 || !jail_read(&order, sizeof(order), &socket, 1))
		_exit(EXIT_FAILURE);
	obey(machine, &order, socket);
	io_submit(machine->host.io, op);
}

void control_listen(struct machine *machine)
{
	machine->control = (struct io_op){ .opcode = IO_WAIT_READABLE,
					   .fd = JAIL_CONTROL_FD,
					   .done = order_waiting };
	io_submit(machine->host.io, &machine->control);
}

void control_set_text(struct monitor_event *event, const char *text)
{
	memcpy(event->text, text, strnlen(text, sizeof(event->text) - 1));
}

struct monitor_event control_event(enum monitor_event_kind kind, const char *text)
{
	struct monitor_event event = { .kind = kind };

	control_set_text(&event, text);
	return event;
}

void control_send(const struct monitor_event *event)
{
	jail_write(event, sizeof(*event));
}

void control_dial(const struct device_host *host, uint32_t ticket, uint32_t guest_port,
		  uint32_t host_port)
{
	struct monitor_event event = { .kind = MONITOR_DIAL,
				       .dial = { ticket, guest_port, host_port } };

	(void)host;
	control_send(&event);
}

void control_report_fault(const struct device_host *host, const char *device, const char *reason,
			  bool needs_reset)
{
	struct monitor_event event = { .kind = MONITOR_FAULT, .needs_reset = needs_reset };

	(void)host;
	snprintf(event.text, sizeof(event.text), "%s: %s", device, reason);
	control_send(&event);
}
