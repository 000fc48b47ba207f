#include "machine.h"

#include "control.h"
#include "fd.h"
#include "jail.h"
#include "pages.h"

/* The regions of RAM have the first two of KVM's slots, and the devices' registers the rest. */
static struct kvm_userspace_memory_region describe_slot(size_t index, struct guest_region region,
							uint32_t flags)
{
	return (struct kvm_userspace_memory_region){
		.slot = (uint32_t)index,
		.flags = flags,
		.guest_phys_addr = region.start.value,
		.memory_size = region.size,
		.userspace_addr = (uintptr_t)region.host,
	};
}

int machine_map(const struct machine *machine, size_t index, struct guest_region region,
		uint32_t flags, struct error *err)
{
	struct kvm_userspace_memory_region slot = describe_slot(index, region, flags);

	return kvm_call(machine->vm, KVM_SET_USER_MEMORY_REGION, &slot, err);
}

/*
 * These are all that the sealed monitor can say about slots: each region's, without a log and with.
 */
struct ram_slots {
	struct kvm_userspace_memory_region of[2][ARRAY_LEN(((struct guest_memory *)0)->regions)];
};

_Static_assert(sizeof(struct kvm_userspace_memory_region) == JAIL_FIXED_BYTES &&
		       sizeof(struct ram_slots) == JAIL_FIXED_COUNT * JAIL_FIXED_BYTES,
	       "the jail fixes each of these slots");

static struct ram_slots describe_ram(const struct guest_memory *memory)
{
	struct ram_slots slots;

	for (size_t i = 0; i < ARRAY_LEN(memory->regions); i++) {
		slots.of[false][i] = describe_slot(i, memory->regions[i], 0);
		slots.of[true][i] = describe_slot(i, memory->regions[i], KVM_MEM_LOG_DIRTY_PAGES);
	}
	return slots;
}

static int map_ram(const struct machine *machine, const struct ram_slots *slots, bool is_logged,
		   struct error *err)
{
	FOR_EACH (slot, slots->of[is_logged])
		if (slot->memory_size &&
		    kvm_call(machine->vm, KVM_SET_USER_MEMORY_REGION, slot, err) < 0)
			return -1;
	return 0;
}

int machine_log_writes(struct machine *machine, struct error *err)
{
	if (machine->memory.dirty)
		return 0;
	if (map_ram(machine, machine->ram_slots, true, err) < 0)
		return -1;
	machine->memory.dirty = machine->dirty;
	return 0;
}

void machine_stop_logging(struct machine *machine)
{
	struct error ignored;

	machine->memory.dirty = NULL;
	map_ram(machine, machine->ram_slots, false, &ignored);
}

int machine_add_memory(struct machine *machine, struct error *err)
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
	const struct ram_slots slots = describe_ram(&machine->memory);
	if (!machine->config->is_savable)
		return map_ram(machine, &slots, false, err);
	if (!(machine->dirty = pages_reserve(size / PAGE_BYTES / 8, err)) ||
	    !(machine->ram_slots = jail_fix_arguments(&slots, err)))
		return -1;
	/* These guests are logged at once, so their first copy holds only what has been written. */
	if (machine->config->is_restored || machine->config->is_for_cache)
		return machine_log_writes(machine, err);
	return map_ram(machine, &slots, false, err);
}

void machine_throttle(struct machine *machine, const struct monitor_rates *rates)
{
	machine->throttles[THROTTLE_DISKS].bytes_per_s = rates->disk_bytes_per_s;
	machine->throttles[THROTTLE_RECEIVE].bytes_per_s = rates->net_bytes_per_s;
	machine->throttles[THROTTLE_TRANSMIT].bytes_per_s = rates->net_bytes_per_s;
}

int machine_create(struct machine *machine, struct error *err)
{
	machine->vm = kvm_call(machine->config->fds[MONITOR_FD_KVM], KVM_CREATE_VM, 0, err);
	return machine->vm;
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
	fd_signal(machine->stop_doorbell.fd);
}
