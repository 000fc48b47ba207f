/* Works out how to load a kernel file: an ELF vmlinux, or a bzImage with a 64-bit entry. */
#pragma once

#include <asm/bootparam.h>

#include "error.h"
#include "guest_memory.h"

struct kernel_image {
	unsigned segment_count;
	struct kernel_segment {
		uint64_t file_offset, size;
		gpa_t address;
	} segments[8];
	gpa_t entry;
	gpa_t end; /* the end of all the memory that it needs while it starts */
	struct setup_header header;
};

/* An error reads like "is truncated", and the caller puts the file's name in front. */
int kernel_image_inspect(int fd, struct kernel_image *image, struct error *err);
