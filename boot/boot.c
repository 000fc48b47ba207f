#include "boot.h"

#include <asm/e820.h>
#include <string.h>

#include "acpi.h"
#include "pages.h"
#include "parts.h"

#define PAGE_PRESENT_WRITABLE 0x03
#define PAGE_HUGE 0x80
#define TABLE_ENTRIES 512
#define IDENTITY_MAPPED_GIB 4
#define UNKNOWN_LOADER 0xff
#define ARCHIVE_ALIGNMENT 4

static uint64_t initramfs_bytes(const struct boot_plan *plan)
{
	uint64_t total = 0;

	FOR_EACH (size, plan->archive_bytes)
		total = align_up(total, ARCHIVE_ALIGNMENT) + *size;
	return total;
}

static uint64_t initramfs_limit(const struct boot_plan *plan)
{
	return align_down(MIN(plan->kernel.header.initrd_addr_max + UINT64_C(1), LAYOUT_HOLE_START),
			  MIB);
}

uint64_t boot_memory_needed(const struct boot_plan *plan)
{
	uint64_t needed =
		align_up(plan->kernel.end.value + PAGE_BYTES + initramfs_bytes(plan), MIB);

	return needed <= initramfs_limit(plan) ? needed : 0;
}

struct guest_memory boot_map_memory(uint8_t *host, uint64_t size)
{
	uint64_t low = MIN(size, LAYOUT_HOLE_START);

	return (struct guest_memory){ .regions = {
					      { GPA(0), low, host },
					      { GPA(LAYOUT_HOLE_END), size - low, host + low } } };
}

/* Only for addresses in the first MiB, which every machine has, so the translation cannot fail. */
static void put(const struct guest_memory *memory, uint64_t address, const void *data, size_t size)
{
	memcpy(guest_writable(memory, GPA(address), size), data, size);
}

static void write_long_mode_tables(const struct guest_memory *memory)
{
	static const uint64_t gdt[BOOT_GDT_BYTES / 8] = {
		[BOOT_CODE_SELECTOR / 8] = 0x00af9b000000ffff,
		[BOOT_DATA_SELECTOR / 8] = 0x00cf93000000ffff,
	};
	/* The top level, the level of GiBs, and a table of 2 MiB pages for each GiB. */
	uint64_t(*tables)[TABLE_ENTRIES] = guest_writable(
		memory, GPA(LAYOUT_PAGE_TABLES), (2 + IDENTITY_MAPPED_GIB) * sizeof(*tables));

	put(memory, LAYOUT_GDT, gdt, sizeof(gdt));
	tables[0][0] = (LAYOUT_PAGE_TABLES + PAGE_BYTES) | PAGE_PRESENT_WRITABLE;
	for (uint64_t gib = 0; gib < IDENTITY_MAPPED_GIB; gib++) {
		tables[1][gib] =
			(LAYOUT_PAGE_TABLES + (2 + gib) * PAGE_BYTES) | PAGE_PRESENT_WRITABLE;
		for (uint64_t i = 0; i < TABLE_ENTRIES; i++)
			tables[2 + gib][i] =
				(gib * GIB + i * 2 * MIB) | PAGE_HUGE | PAGE_PRESENT_WRITABLE;
	}
}

static void write_boot_params(const struct guest_memory *memory, const struct boot_plan *plan,
			      gpa_t initramfs)
{
	const struct guest_region *low = &memory->regions[0], *high = &memory->regions[1];
	struct boot_params params = {
		.hdr = plan->kernel.header,
		.acpi_rsdp_addr = LAYOUT_ACPI,
		.e820_entries = high->size ? 4 : 3,
		.e820_table = {
			{ 0, LAYOUT_BASE_MEMORY_END, E820_RAM },
			{ LAYOUT_GENERATION_ID, MIB - LAYOUT_GENERATION_ID, E820_RESERVED },
			{ MIB, low->size - MIB, E820_RAM },
			{ high->start.value, high->size, E820_RAM },
		},
	};

	params.hdr.type_of_loader = UNKNOWN_LOADER;
	params.hdr.cmd_line_ptr = LAYOUT_COMMAND_LINE;
	params.hdr.ramdisk_image = (uint32_t)initramfs.value;
	params.hdr.ramdisk_size = (uint32_t)initramfs_bytes(plan);
	put(memory, LAYOUT_BOOT_PARAMS, &params, sizeof(params));
}

int boot_load(const struct guest_memory *memory, const struct boot_plan *plan, int kernel,
	      const int archives[BOOT_ARCHIVE_COUNT], struct error *err)
{
	uint64_t top = MIN(plan->memory_bytes, initramfs_limit(plan));
	gpa_t initramfs = GPA(align_down(top - initramfs_bytes(plan), PAGE_BYTES));
	struct kernel_segment archive = { .address = initramfs };
	struct boot_part parts[ARRAY_LEN(plan->kernel.segments) + BOOT_ARCHIVE_COUNT];
	size_t count = 0;

	for (unsigned i = 0; i < plan->kernel.segment_count; i++)
		parts[count++] =
			(struct boot_part){ "the kernel", kernel, plan->kernel.segments[i] };
	for (unsigned i = 0; i < BOOT_ARCHIVE_COUNT; i++) {
		archive.address.value += align_up(archive.size, ARCHIVE_ALIGNMENT);
		archive.size = plan->archive_bytes[i];
		parts[count++] = (struct boot_part){ "the initrd", archives[i], archive };
	}
	if (parts_load(memory, parts, count, err) < 0)
		return -1;
	put(memory, LAYOUT_COMMAND_LINE, plan->command_line, sizeof(plan->command_line));
	put(memory, LAYOUT_GENERATION_ID, plan->generation_id, sizeof(plan->generation_id));
	write_long_mode_tables(memory);
	write_boot_params(memory, plan, initramfs);
	acpi_write_mp_table(guest_writable(memory, GPA(LAYOUT_MP_TABLE), ACPI_MP_TABLE_BYTES));
	acpi_write(guest_writable(memory, GPA(LAYOUT_ACPI), ACPI_MAX_BYTES), plan->cpus,
		   plan->disks);
	return 0;
}
