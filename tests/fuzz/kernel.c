/* A kernel that passes inspection loads, in as little memory as it is said to need. */
#include "boot.h"
#include "fd.h"
#include "fuzz.h"
#include "pages.h"

void fuzz_one(struct input *input)
{
	struct boot_plan plan = { .cpus = 1 + (unsigned)take_below(input, LAYOUT_MAX_CPUS),
				  .disks = (unsigned)take_below(input, LAYOUT_MAX_DISKS + 1),
				  .command_line = "quiet" };
	struct iovec initrd = take_piece(input);
	AUTO_CLOSE int archive = file_holding(initrd), kernel = file_holding(take_rest(input));

	plan.archive_bytes[BOOT_OUR_ARCHIVE] = plan.archive_bytes[BOOT_USER_INITRD] =
		initrd.iov_len;
	if (kernel_image_inspect(kernel, &plan.kernel, &problem) < 0 || !boot_memory_needed(&plan))
		return;
	uint64_t size = plan.memory_bytes = MAX(boot_memory_needed(&plan), LAYOUT_MIN_MEMORY);
	uint8_t *pages = pages_reserve(size + PAGE_BYTES, &problem);
	HOLDS(pages && mprotect(pages + align_up(size, PAGE_BYTES), 1, PROT_NONE) == 0);
	struct guest_memory memory = boot_map_memory(pages, size);
	WORKS(boot_load(&memory, &plan, kernel, (int[]){ archive, -1, archive }, &problem));
	HOLDS(guest_readable(&memory, plan.kernel.entry, 1));
	munmap(pages, size + PAGE_BYTES);
}
