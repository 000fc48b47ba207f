/*
 * Restores a saved guest or a cached kernel. A saved guest's memory is only mapped, so a page costs
 * nothing until it is used. A cached kernel's is copied, so that it lies in huge pages, and so that
 * unrelated sandboxes share no page whose use they could time.
 */
#include <string.h>
#include <unistd.h>

#include "bitmap.h"
#include "control.h"
#include "fd.h"
#include "machine.h"
#include "parts.h"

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

static int load_state(struct machine *machine, int file, uint64_t offset, uint64_t size,
		      struct error *err)
{
	if (size > MONITOR_MAX_PIECE_BYTES)
		return fail(err, "the machine's state is too large");
	AUTO_FREE uint8_t *bytes = malloc(size + 1);
	ssize_t got = bytes ? fd_read_at(file, bytes, size, offset) : -1;
	if (got < 0)
		return fail_errno(err, "cannot read the machine's state");
	struct state state = { .is_loading = true, .next = bytes, .end = bytes + got, .err = err };
	machine_transfer(machine, &state);
	if (state.next != state.end)
		state_fail(&state, "the machine's state has more than this vmm knows");
	if (state.has_failed)
		return -1;
	/* The link may have been up when the guest was saved and be down now, or the reverse. */
	virtio_announce_config(machine->slots[LAYOUT_SLOT_NET]);
	return 0;
}

static void write_generation(const struct machine *machine)
{
	memcpy(guest_writable(&machine->memory, GPA(LAYOUT_GENERATION_ID),
			      BOOT_GENERATION_ID_BYTES),
	       machine->config->boot.generation_id, BOOT_GENERATION_ID_BYTES);
}

/* Changes the VM generation id. The interrupt makes the guest reseed its random numbers. */
static int renew_generation(const struct machine *machine, struct error *err)
{
	struct kvm_irq_level raise = { .irq = LAYOUT_IRQ_GENERATION_ID, .level = 1 };
	struct kvm_irq_level lower = { .irq = LAYOUT_IRQ_GENERATION_ID };

	write_generation(machine);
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
	    load_state(machine, file, 0, (uint64_t)lseek(file, 0, SEEK_END), err) < 0)
		return -1;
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

static int copy_pages(const struct machine *machine, int file,
		      const struct monitor_cache_footer *footer, struct error *err)
{
	const struct guest_memory without_hole = {
		.regions[0] = { GPA(0), machine->config->boot.memory_bytes,
				machine->memory.regions[0].host }
	};
	size_t count = MIN(footer->extent_count, MONITOR_MAX_CACHE_EXTENTS);
	AUTO_FREE struct monitor_cache_extent *extents = calloc(count, sizeof(*extents));
	AUTO_FREE struct boot_part *parts = calloc(count, sizeof(*parts));
	uint64_t at = 0;

	if (!extents || !parts ||
	    fd_read_at(file, extents, count * sizeof(*extents),
		       footer->page_bytes + footer->state_bytes) < 0)
		return fail_errno(err, "cannot read the cached kernel");
	for (size_t i = 0; i < count; at += extents[i++].size)
		parts[i] = (struct boot_part){ "the cached kernel",
					       file,
					       { at, extents[i].size, GPA(extents[i].offset) } };
	return parts_load(&without_hole, parts, count, err);
}

int restore_cached_kernel(struct machine *machine, struct error *err)
{
	int file = machine->config->fds[MONITOR_FD_CACHED_KERNEL];
	struct monitor_cache_footer footer = { 0 };

	fd_read_at(file, &footer, sizeof(footer),
		   (uint64_t)lseek(file, 0, SEEK_END) - sizeof(footer));
	if (copy_pages(machine, file, &footer, err) < 0 ||
	    load_state(machine, file, footer.page_bytes, footer.state_bytes, err) < 0)
		return -1;
	/* The kernel last saw each disk with a size of zero. */
	for (unsigned i = 0; i < machine->config->boot.disks; i++)
		virtio_announce_config(machine->slots[LAYOUT_SLOT_FIRST_DISK + i]);
	/* This needs no interrupt, since the agent's first act is to seed the kernel. */
	write_generation(machine);
	return 0;
}
