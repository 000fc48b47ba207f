/*
 * What all virtio devices share: their life from start to reset, and the MMIO transport.
 *
 * The guest reads the registers straight from a page that it cannot write, so a read costs no
 * exit. vCPU threads handle its writes, under the lock. Everything else happens on the I/O thread,
 * which needs no lock because the features and queues cannot change unless the device is idle.
 */
#pragma once

#include <linux/virtio_mmio.h>
#include <pthread.h>
#include <stdatomic.h>

#include "device_host.h"
#include "pages.h"
#include "virtqueue.h"

#define VIRTIO_MAX_QUEUES 3
#define VIRTIO_BUDGET 64 /* chains per queue before other devices get their turn */

struct virtio_device;

struct virtio_type {
	const char *name;
	uint32_t id;
	unsigned queue_count;
	/* Does what can be done now. Called after each notification and each virtio_wake(). */
	void (*serve)(struct virtio_device *device);
	/* Optional: drops what it knows of the driver. The device holds no chain by then. */
	void (*reset)(struct virtio_device *device);
};

enum virtio_phase {
	VIRTIO_IDLE,
	VIRTIO_RUNNING,
	VIRTIO_STOPPING, /* a reset waits for the chains in flight */
};

/* What the guest sees (virtio 1.2, section 4.2.2). The gaps are registers that it only writes. */
struct virtio_registers {
	_Alignas(PAGE_BYTES) uint32_t magic;
	uint32_t version, device_id, vendor_id;
	uint32_t offered_features, gap_1[8];
	uint32_t queue_size_max, gap_2[3];
	uint32_t queue_ready, gap_3[6];
	_Atomic uint32_t interrupt_status, gap_4[3];
	_Atomic uint32_t status, gap_5[15];
	uint32_t shared_memory_size[2], gap_6[18];
	uint8_t config[PAGE_BYTES - VIRTIO_MMIO_CONFIG];
};

struct virtio_device {
	struct virtio_registers registers;

	/*
	 * These are set before virtio_open(), and never change. Nor does registers.config, except
	 * with virtio_announce_config().
	 */
	const struct virtio_type *type;
	uint64_t offered_features;

	const struct device_host *host;
	int interrupt_fd;	     /* an eventfd that we write */
	struct io_doorbell doorbell; /* an eventfd for writes to QueueNotify */
	struct io_task service;
	bool paused;
	const char *last_refusal;

	pthread_mutex_t lock;
	pthread_cond_t stopped;
	_Atomic enum virtio_phase phase;
	uint64_t features;
	uint32_t offered_select, features_select, queue_select;
	struct virtq queues[VIRTIO_MAX_QUEUES];
};

int virtio_open(struct virtio_device *device, const struct device_host *host, struct error *err);

/* For vCPU threads. A write that the specification forbids is not carried out. */
void virtio_mmio_write(struct virtio_device *device, uint64_t offset, const void *data,
		       size_t size);

/* Returns NULL if the driver has selected a queue that does not exist. */
struct virtq *virtio_selected_queue(struct virtio_device *device);

/* Brings the registers up to date with the rest of the state. */
void virtio_refresh_registers(struct virtio_device *device);

/* For the transport, which holds the lock. A reset returns once guest memory is out of use. */
void virtio_start(struct virtio_device *device);
void virtio_reset(struct virtio_device *device);

/* The driver has broken a rule, so the device does no more until it is reset. For any thread. */
void virtio_require_reset(struct virtio_device *device, const char *reason);

/* The rest is for the I/O thread. */

/* Reports a request that was failed or dropped. A series with one REASON is reported once. */
void virtio_report_refusal(struct virtio_device *device, const char *reason);

/* Schedules the device to be served, and its results published, before the loop next sleeps. */
void virtio_wake(struct virtio_device *device);

/* Tells the driver, if there is one, that registers.config has changed. */
void virtio_announce_config(struct virtio_device *device);

/* A paused device takes no new requests. */
void virtio_pause(struct virtio_device *device, bool paused);

/* Whether all requests that it took are done, and the driver has been told. */
bool virtio_is_at_rest(const struct virtio_device *device);

/* Saves a device that is paused and at rest, or loads and starts one that has just been opened. */
void virtio_transfer(struct virtio_device *device, struct state *state);

/* Serves a queue whose requests are done at once. HANDLE returns how many bytes it wrote. */
void virtio_serve_each(struct virtio_device *device, unsigned queue,
		       size_t (*handle)(struct virtio_device *, const struct virtq_chain *));

static inline bool virtio_has(const struct virtio_device *device, unsigned feature)
{
	return device->features & BIT(feature);
}

/* The registers are 32 bits wide, so a selector chooses one half of a wider value. */
static inline uint32_t virtio_get_half(uint64_t whole, uint32_t half)
{
	return half < 2 ? (uint32_t)(whole >> 32 * half) : 0;
}
