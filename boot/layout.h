/*
 * Where everything is in the machine. A saved guest remembers these, so a change to any of them
 * needs a new LAYOUT_VERSION, which the guest can read as the revision of its ACPI tables.
 */
#pragma once

#include "util.h"

#define LAYOUT_VERSION 1

#define LAYOUT_MAX_CPUS 32
#define LAYOUT_MIN_MEMORY (64 * MIB)

/* Guest-physical addresses. */
#define LAYOUT_WARM_BOOT_FLAG 0x472 /* in a PC's BIOS data area */
#define LAYOUT_GDT 0x1000
#define LAYOUT_BOOT_PARAMS 0x2000
#define LAYOUT_COMMAND_LINE 0x3000
#define LAYOUT_PAGE_TABLES 0x4000
#define LAYOUT_MP_TABLE 0x9fc00 /* only a kernel that boots looks at it */
#define LAYOUT_BASE_MEMORY_END 0xa0000
#define LAYOUT_GENERATION_ID 0xdf000
#define LAYOUT_ACPI 0xe0000
#define LAYOUT_KERNEL_MIN MIB
#define LAYOUT_HOLE_START (3 * GIB)
#define LAYOUT_VIRTIO 0xd0000000U
#define LAYOUT_VIRTIO_STRIDE 0x1000U
#define LAYOUT_IOAPIC 0xfec00000U
#define LAYOUT_LOCAL_APIC 0xfee00000U
#define LAYOUT_KVM_TSS 0xfffbd000U /* KVM's own pages, on Intel */
#define LAYOUT_HOLE_END (4 * GIB)

/* I/O ports. */
#define LAYOUT_PORT_KEYBOARD 0x64 /* for its reset command alone */
#define LAYOUT_PORT_SERIAL 0x3f8
#define LAYOUT_PORT_PANIC 0x505
#define LAYOUT_PORT_SLEEP_CONTROL 0x600
#define LAYOUT_PORT_SLEEP_STATUS 0x601
#define LAYOUT_PORT_RESET 0x602

#define LAYOUT_SLEEP_TYPE_OFF 5
#define LAYOUT_RESET_VALUE 1

/* Pins of the IOAPIC. Each virtio slot has its own, which is what limits the disks. */
#define LAYOUT_IRQ_SERIAL 4
#define LAYOUT_IRQ_GENERATION_ID 5
#define LAYOUT_IRQ_VIRTIO 6
#define LAYOUT_IRQ_COUNT 24

enum layout_slot {
	LAYOUT_SLOT_VSOCK,
	LAYOUT_SLOT_NET,
	LAYOUT_SLOT_RNG,
	LAYOUT_SLOT_BALLOON,
	/* Two slots are reserved for later devices. */
	LAYOUT_SLOT_FIRST_DISK = 6,
	LAYOUT_SLOT_COUNT = LAYOUT_IRQ_COUNT - LAYOUT_IRQ_VIRTIO,
};

#define LAYOUT_MAX_DISKS (LAYOUT_SLOT_COUNT - LAYOUT_SLOT_FIRST_DISK)

static inline bool layout_slot_is_filled(unsigned slot, unsigned disks)
{
	return slot <= LAYOUT_SLOT_BALLOON || slot - LAYOUT_SLOT_FIRST_DISK < disks;
}

static inline uint32_t layout_slot_address(unsigned slot)
{
	return LAYOUT_VIRTIO + slot * LAYOUT_VIRTIO_STRIDE;
}
