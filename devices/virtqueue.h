/*
 * The split virtqueue (virtio 1.2, section 2.7), for every device.
 *
 * A started queue belongs to the I/O thread. A driver's mistake sets `fault`, after which the
 * queue yields nothing until it is reset.
 */
#pragma once

#include <linux/virtio_ring.h>

#include "guest_memory.h"
#include "scatter.h"
#include "state.h"

#define VIRTQ_MAX_SIZE 256
#define VIRTQ_MAX_SEGMENTS 256

struct virtq {
	uint32_t size, ready;
	gpa_t descriptors_at, available_at, used_at;
	uint16_t next_available, next_used, published_used;

	const struct guest_memory *memory; /* NULL unless started */
	const volatile struct vring_desc *descriptors;
	const volatile struct vring_avail *available;
	bool event_index;
	/* The device never writes its buffers, so they are not marked dirty. */
	bool is_never_written;
	/* New requests wait for the held ones, so no kick is needed meanwhile. */
	bool is_in_order;
	unsigned held; /* chains popped and not yet pushed */
	uint8_t held_heads[VIRTQ_MAX_SIZE / 8];
	unsigned polling_turns, streak, lone_requests; /* See virtq_start_polling(). */
	const char *fault;
};

extern const struct state_field virtq_state[];

/* One request. Its pieces are known to be RAM, and their contents are the guest's. */
struct virtq_chain {
	uint16_t head;
	struct scatter readable, writable;
	struct iovec pieces[VIRTQ_MAX_SEGMENTS];
};

/* Checks what the driver configured. Returns what is wrong with it, or NULL. */
const char *virtq_start(struct virtq *queue, const struct guest_memory *memory, bool event_index);

/*
 * Returns false if there is no chain. Unless the queue is being polled, the driver will then notify
 * us of the next.
 */
bool virtq_pop(struct virtq *queue, struct virtq_chain *chain);

/* Puts a chain in the used ring. The driver does not see it before virtq_publish(). */
void virtq_push(struct virtq *queue, const struct virtq_chain *chain, size_t written);

/* Undoes the last COUNT pops, each of which was pushed and none published. */
void virtq_rewind(struct virtq *queue, uint16_t count);

/*
 * For a device that has just popped a short request. If the driver is sending a burst of them, the
 * queue is polled until that ends, and a long burst is answered in batches. Otherwise a device
 * that answers at once would cost the guest a notification and an interrupt for each.
 */
void virtq_start_polling(struct virtq *queue);

/* Delays virtq_publish() for a turn, since more may follow. Returns false if the batch is full. */
bool virtq_hold_back(struct virtq *queue);

/* Must be called once in each turn of the loop while the queue is being polled. */
void virtq_count_turn(struct virtq *queue);

/* Returns whether the driver wants an interrupt. */
bool virtq_publish(struct virtq *queue);
