/* Brings the machine to rest, so that its memory, its state and its disks are of one instant. */
#include "control.h"
#include "machine.h"

struct pause {
	enum {
		PAUSE_NONE,
		PAUSE_SETTLING,
		PAUSE_FLUSHING,
		PAUSE_COMPLETE
	} phase;
	struct monitor_request request;
	unsigned flushing;
	int error;
	struct flush {
		const struct machine *machine;
		struct disk_request request;
	} flushes[LAYOUT_MAX_DISKS];
};

int pause_open(struct machine *machine, struct error *err)
{
	machine->pause = pages_reserve(sizeof(*machine->pause), err);
	return machine->pause ? 0 : -1;
}

static void pause_devices(const struct machine *machine, bool paused)
{
	FOR_EACH (slot, machine->slots)
		if (*slot && !machine->stopped)
			virtio_pause(*slot, paused);
}

void pause_begin(struct machine *machine, const struct monitor_request *request)
{
	machine->pause->phase = PAUSE_SETTLING;
	machine->pause->request = *request;
	vcpus_hold(machine);
	pause_devices(machine, true);
	/* Lift the rate limits, or a throttled request could delay the pause for minutes. */
	machine_throttle(machine, &(struct monitor_rates){ 0 });
}

void pause_end(struct machine *machine)
{
	machine->pause->phase = PAUSE_NONE;
	machine_throttle(machine, &machine->rates);
	pause_devices(machine, false);
	vcpus_resume(machine);
}

static bool is_at_rest(struct machine *machine)
{
	if (!vcpus_are_at_rest(machine))
		return false;
	FOR_EACH (slot, machine->slots)
		if (*slot && !virtio_is_at_rest(*slot))
			return false;
	return serial_is_drained(&machine->serial);
}

static void flushed(struct disk_request *request, int error)
{
	const struct flush *flush = CONTAINER_OF(request, struct flush, request);
	struct pause *pause = flush->machine->pause;

	traffic_note_write_result(flush->machine->host.traffic, (unsigned)(flush - pause->flushes),
				  error);
	pause->flushing--;
	pause->error = pause->error ?: error;
}

static void flush_disks(const struct machine *machine, struct pause *pause)
{
	for (unsigned i = 0; i < machine->config->boot.disks; i++) {
		struct flush *flush = &pause->flushes[i];

		flush->machine = machine;
		flush->request.action = DISK_FLUSH;
		flush->request.done = flushed;
		pause->flushing++;
		disk_submit(machine_disk(machine, i), &flush->request);
	}
}

void pause_advance(struct machine *machine)
{
	struct pause *pause = machine->pause;

	if (pause->phase == PAUSE_SETTLING && !pause->flushing && is_at_rest(machine)) {
		pause->phase = PAUSE_FLUSHING;
		pause->error = 0;
		/* Tell the guest, or its kernel would take a long pause for a soft lock-up. */
		for (unsigned cpu = 0; cpu < machine->config->boot.cpus; cpu++)
			ioctl(machine->vcpus[cpu].fd, KVM_KVMCLOCK_CTRL, 0);
		if (pause->request.flags & MONITOR_FLUSH)
			flush_disks(machine, pause);
	}
	if (pause->phase != PAUSE_FLUSHING || pause->flushing)
		return;
	struct monitor_event event =
		control_event(MONITOR_PAUSED, pause->error ? strerrordesc_np(pause->error) : "");
	event.id = pause->request.id;
	pause->phase = PAUSE_COMPLETE;
	control_send(&event);
}

bool pause_is_complete(const struct machine *machine)
{
	return machine->pause->phase == PAUSE_COMPLETE;
}
