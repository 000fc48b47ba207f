/* Puts a machine together: its memory, its devices, its vCPUs, and the wiring between them. */
#include "control.h"
#include "fd.h"
#include "machine.h"
#include "virtio_devices.h"
#include "vsock/virtio_vsock.h"

static struct virtio_device *open_disk(const struct machine *machine, unsigned index,
				       struct error *err)
{
	const struct monitor_config *config = machine->config;
	struct disk_files files = {
		.image = config->fds[MONITOR_FD_IMAGES + index],
		.layer = config->fds[MONITOR_FD_LAYERS + index],
		.read_only = config->disks[index].read_only,
		.scratch = config->disks[index].scratch,
		.size = config->disks[index].size,
	};

	for (const int *fd = config->fds + MONITOR_FD_FROZEN;
	     !index && files.frozen_count < LAYER_MAX_FROZEN && *fd >= 0; fd++)
		files.frozen[files.frozen_count++] = *fd;
	return virtio_blk_open(&machine->host, &files, index, err);
}

static struct virtio_device *open_slot(const struct machine *machine, unsigned slot,
				       struct error *err)
{
	const struct monitor_config *config = machine->config;

	switch (slot) {
	case LAYOUT_SLOT_VSOCK:
		return virtio_vsock_open(&machine->host, control_dial, err);
	case LAYOUT_SLOT_NET:
		return virtio_net_open(&machine->host, config->fds[MONITOR_FD_FRAMES], config->mac,
				       err);
	case LAYOUT_SLOT_RNG:
		return virtio_rng_open(&machine->host, err);
	case LAYOUT_SLOT_BALLOON:
		return virtio_balloon_open(&machine->host, err);
	default:
		return open_disk(machine, slot - LAYOUT_SLOT_FIRST_DISK, err);
	}
}

static int prepare_host(struct machine *machine, struct error *err)
{
	struct device_host *host = &machine->host;
	AUTO_CLOSE int traffic = machine->config->fds[MONITOR_FD_TRAFFIC];

	host->memory = &machine->memory;
	host->report_fault = control_report_fault;
	host->throttles = machine->throttles;
	machine->reserve = -1;
	host->reserve = &machine->reserve;
	host->traffic =
		mmap(NULL, sizeof(*host->traffic), PROT_READ | PROT_WRITE, MAP_SHARED, traffic, 0);
	if (host->traffic == MAP_FAILED)
		return fail_errno(err, "cannot map the counters");
	FOR_EACH (throttle, machine->throttles)
		if (throttle_open(throttle, host->io, err) < 0)
			return -1;
	machine->rates = machine->config->rates;
	machine_throttle(machine, &machine->rates);
	return 0;
}

static int add_devices(struct machine *machine, struct error *err)
{
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++) {
		if (!layout_slot_is_filled(slot, machine->config->boot.disks))
			continue;
		struct virtio_device *device = machine->slots[slot] = open_slot(machine, slot, err);
		if (!device)
			return -1;
		struct guest_region page = { GPA(layout_slot_address(slot)), PAGE_BYTES,
					     (uint8_t *)&device->registers };
		if (machine_map(machine, ARRAY_LEN(machine->memory.regions) + slot, page,
				KVM_MEM_READONLY, err) < 0)
			return -1;
	}
	if (machine->config->is_for_cache)
		virtio_pause(machine->slots[LAYOUT_SLOT_RNG], true);
	return serial_open(&machine->serial, &machine->host,
			   machine->config->fds[MONITOR_FD_CONSOLE], err);
}

/* KVM_IRQ_LINE would be a little faster, but the sealed monitor would need another ioctl for it. */
static int connect_interrupt(const struct machine *machine, int event_fd, unsigned irq,
			     struct error *err)
{
	struct kvm_irqfd irqfd = { .fd = (uint32_t)event_fd, .gsi = irq };

	return kvm_call(machine->vm, KVM_IRQFD, &irqfd, err);
}

/*
 * The guest's acknowledgement of a queue's interrupt goes to an eventfd that nobody reads, which
 * saves an exit. So that bit of the interrupt status stays set until a reset. It does no harm: the
 * line is edge-triggered, and at worst the driver looks at a queue that has nothing new.
 */
static int connect_slot(const struct machine *machine, unsigned slot, int ack_sink,
			struct error *err)
{
	const struct virtio_device *device = machine->slots[slot];
	uint32_t address = layout_slot_address(slot);
	const struct kvm_ioeventfd writes[] = {
		{ .addr = address + VIRTIO_MMIO_QUEUE_NOTIFY, .fd = device->doorbell.fd },
		{ .addr = address + VIRTIO_MMIO_INTERRUPT_ACK,
		  .fd = ack_sink,
		  .len = sizeof(uint32_t),
		  .flags = KVM_IOEVENTFD_FLAG_DATAMATCH,
		  .datamatch = VIRTIO_MMIO_INT_VRING },
	};

	FOR_EACH (write, writes)
		if (kvm_call(machine->vm, KVM_IOEVENTFD, write, err) < 0)
			return -1;
	return connect_interrupt(machine, device->interrupt_fd, LAYOUT_IRQ_VIRTIO + slot, err);
}

static int connect_devices(const struct machine *machine, struct error *err)
{
	AUTO_CLOSE int ack_sink = fd_open_event(err);

	if (ack_sink < 0)
		return -1;
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++)
		if (machine->slots[slot] && connect_slot(machine, slot, ack_sink, err) < 0)
			return -1;
	return connect_interrupt(machine, machine->serial.interrupt_fd, LAYOUT_IRQ_SERIAL, err);
}

static void stop_rung(struct io_doorbell *doorbell)
{
	struct machine *machine = CONTAINER_OF(doorbell, struct machine, stop_doorbell);

	machine->stopped = atomic_load(&machine->has_stop_event);
	/* The guest's last messages may still be in its vsock queue, so only that goes on. */
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++)
		if (machine->slots[slot])
			virtio_pause(machine->slots[slot], slot != LAYOUT_SLOT_VSOCK);
}

int machine_assemble(struct machine *machine, struct error *err)
{
	/*
	 * Memory slots come first: once there is an interrupt controller, each new one waits for an
	 * SRCU grace period.
	 */
	if (machine_add_memory(machine, err) < 0 || prepare_host(machine, err) < 0 ||
	    add_devices(machine, err) < 0)
		return -1;
	if (x86_prepare_vm(machine, err) < 0 || vcpus_create(machine, err) < 0 ||
	    x86_prepare_vcpus(machine, err) < 0 || connect_devices(machine, err) < 0)
		return -1;
	if (machine->config->is_savable &&
	    (pause_open(machine, err) < 0 || copy_open(machine, err) < 0))
		return -1;
	return io_doorbell_open(machine->host.io, &machine->stop_doorbell, stop_rung, err);
}
