/*
 * The guest's RAM, and the only way from a guest address to a host pointer.
 *
 * The guest can change these bytes at any moment. Copy a value once, check the copy, use the copy.
 */
#pragma once

#include "util.h"

/* A guest-physical address. It is a struct so that it mixes with no length and no pointer. */
typedef struct {
	uint64_t value;
} gpa_t;

#define GPA(address) ((gpa_t){ address })

struct guest_region {
	gpa_t start;
	uint64_t size;
	uint8_t *host;
};

struct guest_memory {
	struct guest_region regions[2]; /* below and above the MMIO hole; the second may be empty */
	/*
	 * If set, a bit for each page that the host has written, which KVM's log misses. The
	 * regions are adjacent in the host, and the pages are counted there.
	 */
	uint8_t *dirty;
};

/* Returns NULL unless the whole range is RAM. */
const void *guest_readable(const struct guest_memory *memory, gpa_t address, uint64_t size);

/* The same, but it also marks the range dirty. Every write by the host goes through here first. */
void *guest_writable(const struct guest_memory *memory, gpa_t address, uint64_t size);

/*
 * Marks a range from guest_writable() dirty again, since a copy may have cleared the mark before
 * the write happened.
 */
void guest_mark_dirty(const struct guest_memory *memory, const void *host, uint64_t size);
