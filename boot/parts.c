/*
 * Clearing and filling these pages is the longest step before the guest's first instruction. So two
 * threads share it: one takes the even huge pages, and the other the odd ones. To map the kernel's
 * file would be quicker, but its memory would then lack the host's huge pages, which slows the boot
 * by more than it saves.
 */
#include "parts.h"

#include "fd.h"
#include "pages.h"
#include "thread.h"

struct share {
	const struct guest_memory *memory;
	const struct boot_part *parts;
	size_t count;
	bool is_odd;
	int result;
	struct error err;
};

static int load_part(struct share *share, const struct boot_part *part)
{
	const struct kernel_segment *extent = &part->extent;
	uint8_t *host = guest_writable(share->memory, extent->address, extent->size);

	if (!host && extent->size)
		return fail(&share->err, "it does not fit in memory");
	for (uint64_t done = 0, size; done < extent->size; done += size) {
		uint64_t address = extent->address.value + done;

		size = MIN(extent->size - done, HUGE_PAGE_BYTES - address % HUGE_PAGE_BYTES);
		if (address / HUGE_PAGE_BYTES % 2 != share->is_odd)
			continue;
		ssize_t got = fd_read_at(part->fd, host + done, size, extent->file_offset + done);
		if (got < 0)
			return fail_errno(&share->err, "cannot read it");
		if ((uint64_t)got < size)
			return fail(&share->err, "the file has shrunk");
	}
	return 0;
}

static void *load_share(void *argument)
{
	struct share *share = argument;

	for (size_t i = 0; i < share->count && share->result == 0; i++)
		if (load_part(share, &share->parts[i]) < 0)
			share->result =
				fail_within(&share->err, "cannot load %s: ", share->parts[i].title);
	return NULL;
}

int parts_load(const struct guest_memory *memory, const struct boot_part *parts, size_t count,
	       struct error *err)
{
	struct guest_memory unlogged = *memory;
	struct share even = { &unlogged, parts, count, .is_odd = false };
	struct share odd = { &unlogged, parts, count, .is_odd = true };
	pthread_t helper;

	/* The log of writes has no lock, so only this thread marks the pages. */
	unlogged.dirty = NULL;
	for (size_t i = 0; i < count; i++)
		guest_writable(memory, parts[i].extent.address, parts[i].extent.size);
	bool has_helper = thread_start_small(&helper, load_share, &odd, NULL) == 0;
	load_share(&even);
	if (has_helper)
		pthread_join(helper, NULL);
	else
		load_share(&odd);

	const struct share *worse = even.result < 0 ? &even : &odd;
	if (worse->result < 0)
		*err = worse->err;
	return worse->result;
}
