#include "guest_memory.h"

#include "pages.h"

static void *translate(const struct guest_memory *memory, gpa_t address, uint64_t size)
{
	FOR_EACH (region, memory->regions) {
		uint64_t offset = address.value - region->start.value;

		if (offset < region->size && range_fits(offset, size, region->size))
			return region->host + offset;
	}
	return NULL;
}

const void *guest_readable(const struct guest_memory *memory, gpa_t address, uint64_t size)
{
	return translate(memory, address, size);
}

void *guest_writable(const struct guest_memory *memory, gpa_t address, uint64_t size)
{
	void *host = translate(memory, address, size);

	if (host)
		guest_mark_dirty(memory, host, size);
	return host;
}

void guest_mark_dirty(const struct guest_memory *memory, const void *host, uint64_t size)
{
	uint64_t offset = (uint64_t)((const uint8_t *)host - memory->regions[0].host);

	for (uint64_t page = offset / PAGE_BYTES;
	     memory->dirty && page * PAGE_BYTES < offset + size; page++)
		bit_set(memory->dirty, page);
}
