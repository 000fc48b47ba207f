#include "test.h"

#include <asm/e820.h>
#include <elf.h>

#include "boot.h"
#include "cpuid_x86.h"
#include "pages.h"
#include "parts.h"

static const struct tiny_kernel {
	Elf64_Ehdr elf;
	Elf64_Phdr part;
	char code[8];
} sound = {
	.elf = { .e_ident = ELFMAG "\2\1\1",
		 .e_type = ET_EXEC,
		 .e_machine = EM_X86_64,
		 .e_entry = 16 * MIB,
		 .e_phoff = offsetof(struct tiny_kernel, part),
		 .e_phnum = 1 },
	.part = { .p_type = PT_LOAD,
		  .p_offset = offsetof(struct tiny_kernel, code),
		  .p_paddr = 16 * MIB,
		  .p_filesz = 8,
		  .p_memsz = MIB },
	.code = "kernel!",
};

static struct boot_plan plan = { .cpus = LAYOUT_MAX_CPUS,
				 .disks = LAYOUT_MAX_DISKS,
				 .command_line = "quiet" };

static const uint64_t memory_sizes[] = { 64 * MIB, 3 * GIB, 3 * GIB + MIB, 9 * GIB };

TEST_EACH(all_the_memory_is_described_and_none_lies_in_the_hole, ARRAY_LEN(memory_sizes))
{
	const int kernel = file_holding(&sound, sizeof(sound));
	const int archives[] = { file_holding("ours", 4), file_holding("agent", 5),
				 file_holding("theirs", 7) };
	uint64_t size = plan.memory_bytes = memory_sizes[round], described = 0;
	struct guest_memory memory = boot_map_memory(pages_reserve(size, &problem), size);

	plan.archive_bytes[BOOT_OUR_ARCHIVE] = 4;
	plan.archive_bytes[BOOT_AGENT] = 5;
	plan.archive_bytes[BOOT_USER_INITRD] = 7;
	SUCCEEDS(kernel_image_inspect(kernel, &plan.kernel, &problem));
	SUCCEEDS(boot_load(&memory, &plan, kernel, archives, &problem));

	const struct boot_params *params =
		guest_readable(&memory, GPA(LAYOUT_BOOT_PARAMS), sizeof(*params));
	for (int i = 0; i < params->e820_entries; i++) {
		struct boot_e820_entry entry = params->e820_table[i];

		REQUIRE(guest_readable(&memory, GPA(entry.addr), entry.size));
		described += entry.type == E820_RAM ? entry.size : 0;
	}
	REQUIRE(described == size - (MIB - LAYOUT_BASE_MEMORY_END));
	REQUIRE(!guest_readable(&memory, GPA(LAYOUT_HOLE_START - 1), 2));
	REQUIRE(!guest_readable(&memory, GPA(LAYOUT_HOLE_END - 1), 2));
	ck_assert_str_eq(guest_readable(&memory, plan.kernel.entry, 8), "kernel!");
	ck_assert_str_eq(guest_readable(&memory, GPA(params->hdr.cmd_line_ptr), 6), "quiet");
	REQUIRE(params->hdr.ramdisk_size == 19);
	ck_assert_mem_eq(guest_readable(&memory, GPA(params->hdr.ramdisk_image), 19),
			 "oursagent\0\0\0theirs", 19);
}

TEST_EACH(parts_land_as_if_they_were_read_one_after_another, 4)
{
	static uint8_t file[5 * MIB], expected[12 * MIB], ram[sizeof(expected)];
	const struct guest_memory memory = boot_map_memory(ram, sizeof(ram));
	struct boot_part parts[5];

	random_fill(file, sizeof(file));
	int fd = file_holding(file, sizeof(file));
	FOR_EACH (part, parts) {
		uint64_t size = random_below(sizeof(file));
		uint64_t offset = random_below(sizeof(file) - size);
		uint64_t address = random_below(sizeof(ram) - size);

		*part = (struct boot_part){ "a part", fd, { offset, size, GPA(address) } };
		memcpy(expected + address, file + offset, size);
	}
	SUCCEEDS(parts_load(&memory, parts, ARRAY_LEN(parts), &problem));
	REQUIRE(memcmp(ram, expected, sizeof(ram)) == 0);
}

TEST_EACH(either_thread_reports_a_file_that_has_shrunk, 2)
{
	static uint8_t ram[2 * HUGE_PAGE_BYTES];
	const struct guest_memory memory = boot_map_memory(ram, sizeof(ram));
	const struct boot_part part = { "the kernel",
					file_holding("short", 5),
					{ 0, 6, GPA(round ? HUGE_PAGE_BYTES : 0) } };

	FAILS_WITH(parts_load(&memory, &part, 1, &problem),
		   "cannot load the kernel: the file has shrunk");
}

TEST(a_kernel_cut_anywhere_is_called_truncated)
{
	for (size_t size = 1; size < sizeof(sound); size++)
		FAILS_WITH(kernel_image_inspect(file_holding(&sound, size), &plan.kernel, &problem),
			   "truncated");
}

TEST_EACH(a_damaged_kernel_is_refused_or_loads_within_its_memory, 4)
{
	static const int no_archives[] = { -1, -1, -1 };
	uint8_t *ram = pages_reserve(LAYOUT_HOLE_START, &problem);
	unsigned refused = 0, loaded = 0;

	for (int i = 0; i < 200; i++) {
		struct tiny_kernel damaged = sound;

		for (int j = 0; j < 3; j++)
			random_fill((uint8_t *)&damaged + random_below(sizeof(damaged)), 1);
		int kernel = file_holding(&damaged, sizeof(damaged));
		if (kernel_image_inspect(kernel, &plan.kernel, &problem) < 0 ||
		    !boot_memory_needed(&plan)) {
			refused++;
			continue;
		}
		plan.memory_bytes = boot_memory_needed(&plan);
		struct guest_memory memory = boot_map_memory(ram, plan.memory_bytes);
		SUCCEEDS(boot_load(&memory, &plan, kernel, no_archives, &problem));
		loaded++;
	}
	REQUIRE(refused && loaded);
}

static const struct kvm_cpuid_entry2 *find_leaf(const struct cpuid_table *table, uint32_t leaf,
						uint32_t subleaf)
{
	for (uint32_t i = 0; i < table->count; i++)
		if (table->leaves[i].function == leaf && table->leaves[i].index == subleaf)
			return &table->leaves[i];
	return NULL;
}

/* A host that claims every bit of every leaf. */
static void filter_everything(unsigned cpu, unsigned cpus, struct cpuid_table *guest)
{
	static struct cpuid_table host;

	host.count = 0;
	for (uint32_t i = 0; i < 0x30; i++)
		for (uint64_t base = 0; base <= 0x80000000; base += 0x40000000)
			host.leaves[host.count++] =
				(struct kvm_cpuid_entry2){ .function = (uint32_t)base + i,
							   .eax = ~0U,
							   .ebx = ~0U,
							   .ecx = ~0U,
							   .edx = ~0U };
	cpuid_filter(&host, cpu, cpus, guest);
}

TEST(cpuid_hides_virtualization_the_pmu_and_leaves_that_it_does_not_know)
{
	static struct cpuid_table guest;
	static const uint32_t hidden[] = {
		0xa, 0x12, 0x14, 0x2f, 0x8000000a, 0x8000001f, 0x80000022
	};

	filter_everything(0, 1, &guest);
	REQUIRE(!(find_leaf(&guest, 1, 0)->ecx & (BIT(5) /* VMX */ | BIT(15) /* PDCM */)));
	REQUIRE(!(find_leaf(&guest, 0x80000001, 0)->ecx &
		  (BIT(2) /* SVM */ | BIT(23) /* counters */)));
	FOR_EACH (leaf, hidden)
		REQUIRE(!find_leaf(&guest, *leaf, 0));
	REQUIRE(cpuid_xsave_components(&guest) == 0x2e7);
}

TEST(every_count_of_cpus_is_one_socket_of_single_threaded_cores)
{
	static struct cpuid_table guest;

	for (unsigned cpus = 1; cpus <= LAYOUT_MAX_CPUS; cpus++) {
		filter_everything(cpus - 1, cpus, &guest);
		const struct kvm_cpuid_entry2 *threads = find_leaf(&guest, 0xb, 0),
					      *cores = find_leaf(&guest, 0xb, 1);

		REQUIRE(threads->ebx == 1 && cores->ebx == cpus);
		REQUIRE(BIT(cores->eax) >= cpus && BIT(cores->eax) < 2 * (uint64_t)cpus);
		REQUIRE(cores->edx == cpus - 1 && find_leaf(&guest, 1, 0)->ebx >> 24 == cpus - 1);
		REQUIRE((find_leaf(&guest, 0x80000008, 0)->ecx & 0xff) == cpus - 1);
	}
}
