/* The VM, its memory, and how the devices are wired to it. */
#include "machine.h"

#include "control.h"
#include "fd.h"
#include "pages.h"
#include "virtio_devices.h"
#include "vsock/virtio_vsock.h"

/* The regions of RAM have the first two of KVM's slots, and the devices' registers the rest. */
static int map(const struct machine *machine, size_t index, struct guest_region region,
	       uint32_t flags, struct error *err)
{
	struct kvm_userspace_memory_region slot = {
		.slot = (uint32_t)index,
		.flags = flags,
		.guest_phys_addr = region.start.value,
		.memory_size = region.size,
		.userspace_addr = (uintptr_t)region.host,
	};

	return kvm_call(machine->vm, KVM_SET_USER_MEMORY_REGION, &slot, err);
}

static int map_memory(const struct machine *machine, struct error *err)
{
	const struct guest_memory *memory = &machine->memory;

	for (size_t i = 0; i < ARRAY_LEN(memory->regions) && memory->regions[i].size; i++)
		if (map(machine, i, memory->regions[i], memory->dirty ? KVM_MEM_LOG_DIRTY_PAGES : 0,
			err) < 0)
			return -1;
	return 0;
}

int machine_log_writes(struct machine *machine, struct error *err)
{
	if (machine->memory.dirty)
		return 0;
	machine->memory.dirty = machine->dirty;
	if (map_memory(machine, err) == 0)
		return 0;
	machine->memory.dirty = NULL;
	return -1;
}

static int add_memory(struct machine *machine, struct error *err)
{
	uint64_t size = machine->config->boot.memory_bytes;
	uint8_t *pages = pages_reserve(size + HUGE_PAGE_BYTES, err);

	if (!pages)
		return -1;
	/* KVM can use a huge page only where the host's address is aligned as the guest's is. */
	pages += -(uintptr_t)pages % HUGE_PAGE_BYTES;
	madvise(pages, size, MADV_HUGEPAGE);
	madvise(pages, size, MADV_DONTDUMP);
	machine->memory = boot_map_memory(pages, size);
	if (!machine->config->is_savable)
		return map_memory(machine, err);
	machine->dirty = pages_reserve(size / PAGE_BYTES / 8, err);
	if (!machine->dirty)
		return -1;
	/* What a restored guest writes is all that its next copy need hold. */
	return machine->config->is_restored ? machine_log_writes(machine, err)
					    : map_memory(machine, err);
}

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

void machine_throttle(struct machine *machine, const struct monitor_rates *rates)
{
	machine->throttles[THROTTLE_DISKS].bytes_per_s = rates->disk_bytes_per_s;
	machine->throttles[THROTTLE_RECEIVE].bytes_per_s = rates->net_bytes_per_s;
	machine->throttles[THROTTLE_TRANSMIT].bytes_per_s = rates->net_bytes_per_s;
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
		if (map(machine, ARRAY_LEN(machine->memory.regions) + slot, page, KVM_MEM_READONLY,
			err) < 0)
			return -1;
	}
	return serial_open(&machine->serial, &machine->host,
			   machine->config->fds[MONITOR_FD_CONSOLE], err);
}

static int connect_interrupt(const struct machine *machine, int event_fd, unsigned irq,
			     struct error *err)
{
	struct kvm_irqfd irqfd = { .fd = (uint32_t)event_fd, .gsi = irq };

	return kvm_call(machine->vm, KVM_IRQFD, &irqfd, err);
}

/*
 * KVM swallows the acknowledgement of a queue's interrupt, so that cause stays set until a reset.
 * The line is edge-triggered, and a driver that looks at a queue in vain loses only the look.
 */
static int connect_slot(const struct machine *machine, unsigned slot, int unheard,
			struct error *err)
{
	const struct virtio_device *device = machine->slots[slot];
	uint32_t address = layout_slot_address(slot);
	const struct kvm_ioeventfd writes[] = {
		{ .addr = address + VIRTIO_MMIO_QUEUE_NOTIFY, .fd = device->doorbell.fd },
		{ .addr = address + VIRTIO_MMIO_INTERRUPT_ACK,
		  .fd = unheard,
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
	AUTO_CLOSE int unheard = fd_open_event(err);

	if (unheard < 0)
		return -1;
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++)
		if (machine->slots[slot] && connect_slot(machine, slot, unheard, err) < 0)
			return -1;
	return connect_interrupt(machine, machine->serial.interrupt_fd, LAYOUT_IRQ_SERIAL, err);
}

static void stop_rung(struct io_doorbell *doorbell)
{
	struct machine *machine = CONTAINER_OF(doorbell, struct machine, stop_bell);

	machine->stopped = atomic_load(&machine->has_stop_event);
	/* The guest's last words may still be in its vsock queue. Nothing else matters now. */
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++)
		if (machine->slots[slot])
			virtio_pause(machine->slots[slot], slot != LAYOUT_SLOT_VSOCK);
}

int machine_create(struct machine *machine, struct error *err)
{
	machine->vm = kvm_call(machine->config->fds[MONITOR_FD_KVM], KVM_CREATE_VM, 0, err);
	return machine->vm;
}

int machine_assemble(struct machine *machine, struct error *err)
{
	/* Mappings come first: once there is an interrupt controller, each waits a grace period. */
	if (add_memory(machine, err) < 0 || prepare_host(machine, err) < 0 ||
	    add_devices(machine, err) < 0)
		return -1;
	if (x86_prepare_vm(machine, err) < 0 || vcpus_create(machine, err) < 0 ||
	    x86_prepare_vcpus(machine, err) < 0 || connect_devices(machine, err) < 0)
		return -1;
	if (machine->config->is_savable &&
	    (pause_open(machine, err) < 0 || copy_open(machine, err) < 0))
		return -1;
	return io_doorbell_open(machine->host.io, &machine->stop_bell, stop_rung, err);
}

/* The interrupt controllers come first, since a device that is loaded interrupts. */
void machine_transfer(struct machine *machine, struct state *state)
{
	x86_transfer(machine, state);
	state_enter(state, "serial.");
	serial_transfer(&machine->serial, state);
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++) {
		state_enter(state, "slot%u.", slot);
		if (machine->slots[slot])
			virtio_transfer(machine->slots[slot], state);
		if (slot == LAYOUT_SLOT_VSOCK)
			vsock_transfer(machine->slots[slot], state);
	}
}

void machine_access_mmio(struct machine *machine, uint64_t address, uint8_t *data, size_t size,
			 bool write)
{
	uint64_t slot = (address - LAYOUT_VIRTIO) / LAYOUT_VIRTIO_STRIDE;

	if (!write)
		memset(data, UINT8_MAX, size);
	else if (slot < LAYOUT_SLOT_COUNT && machine->slots[slot])
		virtio_mmio_write(machine->slots[slot], address % LAYOUT_VIRTIO_STRIDE, data, size);
}

void machine_stop(struct machine *machine, enum monitor_stop reason, const char *text)
{
	if (atomic_flag_test_and_set(&machine->stop_claimed))
		return;
	machine->stop_event = control_event(MONITOR_STOPPED, text);
	machine->stop_event.stop = reason;
	atomic_store(&machine->has_stop_event, true);
	fd_signal(machine->stop_bell.fd);
}
