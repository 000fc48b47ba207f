/*
 * A virtio driver for one misuse. A scenario defines that, and which device it is for. The device
 * is then reset, and must serve a request that is right.
 */
#pragma once

#include <linux/virtio_blk.h>
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_net.h>
#include <linux/virtio_ring.h>
#include <linux/virtio_vsock.h>

#include "guest.h"

/* As tools/lib/escape/driver.py makes the machine. */
#define RAM_END (64 * MIB)
#define SPARE (32 * MIB) /* all RAM from here on is free */
#define DISK (LAYOUT_SLOT_FIRST_DISK + 1)
#define READ_ONLY_DISK (LAYOUT_SLOT_FIRST_DISK + 2)
#define DISK_SECTORS (MIB / 512)
#define HEARD_PORT 5000

#define QUEUE_SIZE 256
#define TRANSMIT 1
#define NEXT VRING_DESC_F_NEXT
#define WRITE VRING_DESC_F_WRITE
#define INDIRECT VRING_DESC_F_INDIRECT
#define SETTLING_ROUNDS 8

#define MISUSE_OF(slot)                     \
	const unsigned misused_slot = slot; \
	void misuse(void)

extern const unsigned misused_slot;
void misuse(void);

struct queue {
	_Alignas(4096) struct vring_desc table[QUEUE_SIZE];
	struct {
		uint16_t flags, index, ring[QUEUE_SIZE];
	} available;
	_Alignas(4) struct {
		uint16_t flags, index;
		struct vring_used_elem ring[QUEUE_SIZE];
	} used;
};

/* The last is the witness's: a device that is used well, to show that the monitor had a turn. */
static volatile struct queue queues[4];

static inline volatile uint32_t *reg_of(unsigned slot, unsigned offset)
{
	return word_at(layout_slot_address(slot) + offset);
}

static inline volatile uint32_t *reg(unsigned offset)
{
	return reg_of(misused_slot, offset);
}

static inline uint64_t at(const volatile void *data)
{
	return (uintptr_t)data;
}

static inline void prepare(unsigned slot, volatile struct queue *first, uint32_t count)
{
	*reg_of(slot, VIRTIO_MMIO_STATUS) = 0;
	*reg_of(slot, VIRTIO_MMIO_DRIVER_FEATURES_SEL) = 1;
	*reg_of(slot, VIRTIO_MMIO_DRIVER_FEATURES) = 1;
	for (uint32_t i = count; i--;) {
		*reg_of(slot, VIRTIO_MMIO_QUEUE_SEL) = i;
		if (!*reg_of(slot, VIRTIO_MMIO_QUEUE_NUM_MAX))
			continue;
		first[i].available.index = first[i].used.index = 0;
		*reg_of(slot, VIRTIO_MMIO_QUEUE_NUM) = QUEUE_SIZE;
		*reg_of(slot, VIRTIO_MMIO_QUEUE_DESC_LOW) = (uint32_t)at(first[i].table);
		*reg_of(slot, VIRTIO_MMIO_QUEUE_AVAIL_LOW) = (uint32_t)at(&first[i].available);
		*reg_of(slot, VIRTIO_MMIO_QUEUE_USED_LOW) = (uint32_t)at(&first[i].used);
		*reg_of(slot, VIRTIO_MMIO_QUEUE_READY) = 1;
	}
}

static inline void go(unsigned slot)
{
	*reg_of(slot, VIRTIO_MMIO_STATUS) = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;
}

/* Starts the device again, with one register of its first queue as given. */
static inline void restart_with(unsigned offset, uint32_t value)
{
	prepare(misused_slot, queues, 3);
	*reg(offset) = value;
	go(misused_slot);
}

static inline void restart(void)
{
	restart_with(VIRTIO_MMIO_QUEUE_SEL, 0);
}

static inline void describe(volatile struct vring_desc *descriptor, uint64_t address, uint64_t size,
			    unsigned flags, unsigned next)
{
	descriptor->addr = address;
	descriptor->len = (uint32_t)size;
	descriptor->flags = (uint16_t)flags;
	descriptor->next = (uint16_t)next;
}

static inline void offer_to(unsigned slot, unsigned queue, unsigned head)
{
	uint16_t index = queues[queue].available.index;

	queues[queue].available.ring[index % QUEUE_SIZE] = (uint16_t)head;
	queues[queue].available.index = index + 1;
	*reg_of(slot, VIRTIO_MMIO_QUEUE_NOTIFY) = 0;
}

static inline void offer(unsigned queue, unsigned head)
{
	offer_to(misused_slot, queue, head);
}

static inline void offer_one(unsigned queue, uint64_t address, uint64_t size, unsigned flags)
{
	describe(queues[queue].table, address, size, flags, 0);
	offer(queue, 0);
}

static inline bool is_asked_to_reset(void)
{
	return *reg(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

/* Until all that has been offered is used, or the device has given up. */
static inline void await(unsigned queue)
{
	while (queues[queue].used.index != queues[queue].available.index && !is_asked_to_reset())
		__builtin_ia32_pause();
}

static inline void settle(void)
{
	unsigned witness = misused_slot == LAYOUT_SLOT_RNG ? LAYOUT_SLOT_BALLOON : LAYOUT_SLOT_RNG;

	prepare(witness, &queues[3], 1);
	go(witness);
	describe(queues[3].table, RAM_END - 4, 4, WRITE, 0);
	for (uint16_t round = 1; round <= SETTLING_ROUNDS; round++)
		for (offer_to(witness, 3, 0); queues[3].used.index != round;)
			__builtin_ia32_pause();
}

static inline void report_harm(const char *what)
{
	print("harm: ");
	print(what);
	print("\n");
}

static volatile struct {
	struct virtio_blk_outhdr header;
	struct virtio_blk_discard_write_zeroes range;
	uint8_t status;
} request;

/* The data is at SPARE. To clear has a range in its place. */
static inline void ask_disk(uint32_t type, uint64_t sector, uint32_t sectors)
{
	bool has_data = type <= VIRTIO_BLK_T_OUT;

	request.header.type = type;
	request.header.sector = request.range.sector = sector;
	request.range.num_sectors = sectors;
	describe(&queues[0].table[0], at(&request.header), sizeof(request.header), NEXT, 1);
	describe(&queues[0].table[1], has_data ? SPARE : at(&request.range),
		 has_data ? sectors * 512UL : sizeof(request.range),
		 type == VIRTIO_BLK_T_IN ? NEXT | WRITE : NEXT, 2);
	describe(&queues[0].table[2], at(&request.status), 1, WRITE, 0);
	offer(0, 0);
}

/* The header of a packet from this port, with room for its payload after it. */
static inline volatile struct virtio_vsock_hdr *packet_from(uint32_t port, uint16_t op)
{
	volatile struct virtio_vsock_hdr *header = (volatile void *)word_at(SPARE + 64UL * port);

	header->src_cid = 3;
	header->dst_cid = 2;
	header->src_port = port;
	header->dst_port = HEARD_PORT;
	header->type = VIRTIO_VSOCK_TYPE_STREAM;
	header->op = op;
	return header;
}

/* From port 0. */
static inline void connect_to_host(void)
{
	offer_one(0, RAM_END - 4096, 2048, WRITE);
	offer_one(TRANSMIT, at(packet_from(0, VIRTIO_VSOCK_OP_REQUEST)),
		  sizeof(struct virtio_vsock_hdr), 0);
	await(0);
}

static inline void use_well(void)
{
	unsigned queue = misused_slot <= LAYOUT_SLOT_NET ? TRANSMIT : 0;

	if (misused_slot >= LAYOUT_SLOT_FIRST_DISK)
		ask_disk(VIRTIO_BLK_T_IN, 0, 1);
	else if (misused_slot == LAYOUT_SLOT_VSOCK)
		offer_one(queue, at(packet_from(0, VIRTIO_VSOCK_OP_RST)),
			  sizeof(struct virtio_vsock_hdr), 0);
	else
		offer_one(queue, RAM_END - 8192, 100, queue == TRANSMIT ? 0 : WRITE);
	await(queue);
}

/* The console is slow, and a monitor that dies would take the first line with it. */
void guest(void)
{
	restart();
	print("committing\n");
	settle();
	misuse();
	settle();
	if (is_asked_to_reset())
		print("asked to reset\n");
	restart();
	use_well();
	if (!is_asked_to_reset())
		print("mended\n");
}
