/*
 * Linux's 64-bit boot protocol.
 *
 * The supervisor makes a plan, and so finds every mistake before anything starts. The monitor only
 * carries the plan out, and parses nothing.
 */
#pragma once

#include "kernel_image.h"
#include "layout.h"

#define BOOT_COMMAND_LINE_BYTES 2048
#define BOOT_GENERATION_ID_BYTES 16

/* The selectors that the protocol asks for. */
#define BOOT_CODE_SELECTOR 0x10
#define BOOT_DATA_SELECTOR 0x18
#define BOOT_GDT_BYTES 0x20

/* The initramfs is these files, each aligned to four bytes. */
enum {
	BOOT_OUR_ARCHIVE,
	BOOT_AGENT, /* the contents of that archive's last entry */
	BOOT_USER_INITRD,
	BOOT_ARCHIVE_COUNT
};

struct boot_plan {
	uint64_t memory_bytes;
	unsigned cpus, disks;
	struct kernel_image kernel;
	bool has_our_kernel; /* our kernels do not mitigate speculation */
	uint64_t archive_bytes[BOOT_ARCHIVE_COUNT];
	uint8_t generation_id[BOOT_GENERATION_ID_BYTES];
	char command_line[BOOT_COMMAND_LINE_BYTES];
};

/* Returns the least memory that holds the kernel and the initramfs, or 0 if no amount would. */
uint64_t boot_memory_needed(const struct boot_plan *plan);

/* Lays SIZE bytes of host memory out around the hole below 4 GiB. */
struct guest_memory boot_map_memory(uint8_t *host, uint64_t size);

/* Fills zeroed memory with all that the kernel expects to find. */
int boot_load(const struct guest_memory *memory, const struct boot_plan *plan, int kernel,
	      const int archives[BOOT_ARCHIVE_COUNT], struct error *err);
