/* Reads the kernel and the initramfs into a guest's memory. */
#pragma once

#include "kernel_image.h"

struct boot_part {
	const char *title; /* such as "the kernel" */
	int fd;
	struct kernel_segment extent;
};

/* Where parts overlap, the later one wins. A second thread helps, and ends before this returns. */
int parts_load(const struct guest_memory *memory, const struct boot_part *parts, size_t count,
	       struct error *err);
