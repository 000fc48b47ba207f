/* Restores a saved guest. Its memory is only mapped, so a page costs nothing until it is used. */
#include <string.h>
#include <unistd.h>

#include "bitmap.h"
#include "control.h"
#include "fd.h"
#include "machine.h"

#define LEAST_BASE_GRANULE_PAGES 512
#define MAX_BOOT_ID_RANGE (64 * MIB)

static int map_runs(const struct machine *machine, const struct layer *layer, uint64_t granule,
		    struct error *err)
{
	uint64_t page_count = machine->config->boot.memory_bytes / PAGE_BYTES;

	for (struct bitmap_run run = { 0 }; bitmap_next_run(layer->map, page_count, granule, &run);)
		if (mmap(machine->memory.regions[0].host + run.start * PAGE_BYTES,
			 (run.end - run.start) * PAGE_BYTES, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, layer->fd,
			 (off_t)(layer->data_offset + run.start * PAGE_BYTES)) == MAP_FAILED)
			return fail_errno(err, "cannot map it");
	return 0;
}

/*
 * A page that the lowest layer lacks is zero, and is a hole in its file too. So that layer can be
 * mapped in a few large pieces.
 */
static int map_memory(const struct machine *machine, struct error *err)
{
	const int *fds = machine->config->fds + MONITOR_FD_MEMORY;
	uint64_t size = machine->config->boot.memory_bytes;
	uint64_t granule = MAX(LEAST_BASE_GRANULE_PAGES, size / PAGE_BYTES / LAYER_MAX_RUNS);

	for (unsigned i = 0; i < LAYER_MAX_FROZEN && fds[i] >= 0; i++, granule = 1) {
		struct layer layer;

		if (layer_open(&layer, fds[i], -1, size, err) < 0 ||
		    map_runs(machine, &layer, granule, err) < 0)
			return fail_within(err, "cannot use the guest's saved memory: ");
		layer_close(&layer);
		close(fds[i]);
	}
	return 0;
}

static int load_state(struct machine *machine, int file, struct error *err)
{
	size_t size;
	AUTO_FREE uint8_t *bytes = (uint8_t *)fd_read_all(file, MONITOR_MAX_PIECE_BYTES, &size);

	if (!bytes)
		return fail_errno(err, "cannot read the machine's state");
	struct state state = { .is_loading = true, .next = bytes, .end = bytes + size, .err = err };
	machine_transfer(machine, &state);
	if (state.next != state.end)
		state_fail(&state, "the machine's state has more than this vmm knows");
	return state.has_failed ? -1 : 0;
}

/* Changes the VM generation id. The interrupt makes the guest reseed its random numbers. */
static int renew_generation(const struct machine *machine, struct error *err)
{
	const uint8_t *id = machine->config->boot.generation_id;
	struct kvm_irq_level raise = { .irq = LAYOUT_IRQ_GENERATION_ID, .level = 1 };
	struct kvm_irq_level lower = { .irq = LAYOUT_IRQ_GENERATION_ID };

	memcpy(guest_writable(&machine->memory, GPA(LAYOUT_GENERATION_ID),
			      BOOT_GENERATION_ID_BYTES),
	       id, BOOT_GENERATION_ID_BYTES);
	return kvm_call(machine->vm, KVM_IRQ_LINE, &raise, err) < 0
		       ? -1
		       : kvm_call(machine->vm, KVM_IRQ_LINE, &lower, err);
}

/*
 * Linux has no call to change its boot id, so it is replaced in memory. The guest supplied the
 * range, which may not hold the id at all.
 */
static void renew_boot_id(const struct machine *machine, struct monitor_boot_id *id)
{
	uint64_t size = MIN(id->size, MAX_BOOT_ID_RANGE);
	const void *range = guest_readable(&machine->memory, GPA(id->address), size);
	void *place = range ? memmem(range, size, id->old, sizeof(id->old)) : NULL;

	if (!place)
		return;
	/* The version and the variant of a random UUID (RFC 9562). */
	id->fresh[6] = (id->fresh[6] & 0x0f) | 0x40;
	id->fresh[8] = (id->fresh[8] & 0x3f) | 0x80;
	guest_mark_dirty(&machine->memory, place, sizeof(id->fresh));
	memcpy(place, id->fresh, sizeof(id->fresh));
}

int restore_machine(struct machine *machine, struct error *err)
{
	struct disk *root = machine_disk(machine, 0);
	struct monitor_request request;
	AUTO_CLOSE int file = -1;

	if (control_await(MONITOR_LOAD, &request, &file, err) < 0 || map_memory(machine, err) < 0 ||
	    load_state(machine, file, err) < 0)
		return -1;
	/* The link may have been up when the guest was saved and be down now, or the reverse. */
	virtio_announce_config(machine->slots[LAYOUT_SLOT_NET]);
	if (machine->config->is_clone) {
		renew_boot_id(machine, &request.boot_id);
		return renew_generation(machine, err);
	}
	if (!(request.flags & MONITOR_HELD))
		return 0;
	/*
	 * This is an incoming migration. The root's layer was still arriving when we opened it, so
	 * its map is read again.
	 */
	pause_begin(machine, &request);
	return root->layer.map ? layer_load(&root->layer, root->files.image, err) : 0;
}
