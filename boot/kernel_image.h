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
	gpa_t end; /* of all the memory that it needs while it starts */
	struct setup_header header;
};

/* An error is a predicate, such as "is truncated", for the caller to put the file's name before. */
int kernel_image_inspect(int fd, struct kernel_image *image, struct error *err);
