/* A guest with no CPU: some RAM, the event loop, and a virtio driver for one device. */
#pragma once

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "test.h"
#include "virtio.h"

#define ENGINES 2 /* a test's round picks io_uring or the fallback */
#define RAM_BYTES (64 * MIB)
#define QUEUE_SIZE 256
#define ALL_FEATURES UINT64_MAX

extern struct device_host host;
extern const char *last_fault, *last_refusal;

struct driver_queue {
	struct vring_desc *descriptors;
	struct vring_avail *available;
	struct vring_used *used;
	uint16_t next_descriptor, next_used;
};

extern struct driver_queue queues[VIRTIO_MAX_QUEUES];

struct buffer {
	void *data;
	size_t size;
	bool writable;
};

void guest_create(int round);

/* Zeroed RAM. */
void *guest_allocate(size_t size);
uint64_t guest_address(const void *data);
void *guest_pointer(uint64_t address);

/* One turn of the loop, which waits for something to happen. */
void guest_turn(void);

/* Turns the loop until it is idle. It does not wait for files. */
void guest_settle(void);

uint32_t driver_read(unsigned offset);
void driver_write(unsigned offset, uint32_t value);

/* All of the set-up but its last step. Takes those of FEATURES that are offered. */
void driver_prepare(struct virtio_device *device, uint64_t features);
void driver_go(void);
void driver_start(struct virtio_device *device, uint64_t features);
void driver_reset(void);

/* Goes on with the same queues on another device. */
void driver_switch_to(struct virtio_device *device);

/* Makes a chain that is already in the table available. */
void driver_offer_head(unsigned queue, uint16_t head);

/* Returns the head. Several buffers go in an indirect table, so any chain takes one descriptor. */
uint16_t driver_offer(unsigned queue, const struct buffer *buffers, unsigned count);

bool driver_has_used(unsigned queue);
struct vring_used_elem driver_await(unsigned queue);

/* Whether there has been an interrupt since the last call. */
bool driver_interrupted(void);
