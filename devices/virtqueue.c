#include "virtqueue.h"

#include <stdatomic.h>

/*
 * Polling is measured in turns of the loop. Unlike a time, that scales with the machine's speed and
 * needs no system call. The counts here have been tuned only on an emulated host.
 */
#define POLLING_TURNS 256
/*
 * The driver sends nothing while it handles a batch, so each request of a burst extends the polling
 * by this many turns.
 */
#define TURNS_EARNED 2
/* A batch grows by one for each STREAK_STEP requests, and halves whenever a burst ends. */
#define STREAK_STEP 32
#define MAX_BATCH 16
#define MAX_STREAK ((MAX_BATCH - 1) * STREAK_STEP)
#define PROBE_INTERVAL 256 /* in lone requests */

const struct state_field virtq_state[] = {
	STATE_FIELD(struct virtq, size),
	STATE_FIELD(struct virtq, ready),
	STATE_FIELD(struct virtq, descriptors_at),
	STATE_FIELD(struct virtq, available_at),
	STATE_FIELD(struct virtq, used_at),
	STATE_FIELD(struct virtq, next_available),
	STATE_FIELD(struct virtq, next_used),
	STATE_FIELD(struct virtq, published_used),
	{ 0 },
};

/* Each ring ends with the other side's event index. */
static size_t ring_bytes(const struct virtq *queue, size_t element_bytes)
{
	return 3 * sizeof(uint16_t) + queue->size * element_bytes;
}

/* The address is translated for each write, so that the ring is marked dirty. */
static volatile struct vring_used *used_ring(const struct virtq *queue)
{
	return guest_writable(queue->memory, queue->used_at,
			      ring_bytes(queue, sizeof(struct vring_used_elem)));
}

const char *virtq_start(struct virtq *queue, const struct guest_memory *memory, bool event_index)
{
	if (!queue->size || queue->size > VIRTQ_MAX_SIZE || !powerof2(queue->size))
		return "a queue's size is not a power of two up to 256";
	if (queue->descriptors_at.value % VRING_DESC_ALIGN_SIZE ||
	    queue->available_at.value % VRING_AVAIL_ALIGN_SIZE ||
	    queue->used_at.value % VRING_USED_ALIGN_SIZE)
		return "a queue is misaligned";

	queue->descriptors = guest_readable(memory, queue->descriptors_at,
					    queue->size * sizeof(struct vring_desc));
	queue->available =
		guest_readable(memory, queue->available_at, ring_bytes(queue, sizeof(uint16_t)));
	if (!queue->descriptors || !queue->available ||
	    !guest_readable(memory, queue->used_at,
			    ring_bytes(queue, sizeof(struct vring_used_elem))))
		return "a queue lies outside RAM";
	queue->memory = memory;
	queue->event_index = event_index;
	return NULL;
}

static const char *add_piece(const struct virtq *queue, struct virtq_chain *chain,
			     const struct vring_desc *descriptor)
{
	bool writable = descriptor->flags & VRING_DESC_F_WRITE;
	struct scatter *side = writable ? &chain->writable : &chain->readable;
	unsigned count = chain->readable.count + chain->writable.count;
	gpa_t address = GPA(descriptor->addr);

	if (count == VIRTQ_MAX_SEGMENTS)
		return "a descriptor chain is too long, or loops";
	if (!writable && chain->writable.count)
		return "a readable descriptor follows a writable one";
	if (chain->readable.size + chain->writable.size + descriptor->len > UINT32_MAX)
		return "a descriptor chain is larger than 4 GiB";
	const void *host = writable && !queue->is_never_written
				   ? guest_writable(queue->memory, address, descriptor->len)
				   : guest_readable(queue->memory, address, descriptor->len);
	if (!host)
		return "a descriptor points outside RAM";

	chain->pieces[count] = (struct iovec){ (void *)host, descriptor->len };
	side->count++;
	side->size += descriptor->len;
	chain->writable.pieces = chain->pieces + chain->readable.count;
	return NULL;
}

/*
 * Each iteration adds a piece or enters the one indirect table, so a chain that loops runs into the
 * limit on pieces.
 */
static const char *walk_chain(const struct virtq *queue, struct virtq_chain *chain)
{
	const volatile struct vring_desc *table = queue->descriptors;
	uint32_t table_size = queue->size;
	bool indirect = false;

	chain->readable = chain->writable = (struct scatter){ .pieces = chain->pieces };
	for (uint16_t index = chain->head;;) {
		if (index >= table_size)
			return "a descriptor index is out of range";
		struct vring_desc descriptor = table[index];

		if (descriptor.flags & VRING_DESC_F_INDIRECT) {
			if (indirect || descriptor.flags & VRING_DESC_F_NEXT)
				return "an indirect descriptor is nested or chained";
			table = guest_readable(queue->memory, GPA(descriptor.addr), descriptor.len);
			if (!table || descriptor.len % sizeof(descriptor) ||
			    descriptor.addr % _Alignof(struct vring_desc))
				return "an indirect table is malformed or outside RAM";
			table_size = descriptor.len / sizeof(descriptor);
			indirect = true;
			index = 0;
			continue;
		}
		const char *fault = add_piece(queue, chain, &descriptor);
		if (fault || !(descriptor.flags & VRING_DESC_F_NEXT))
			return fault;
		index = descriptor.next;
	}
}

static bool will_look_again(const struct virtq *queue)
{
	return queue->polling_turns || (queue->is_in_order && queue->held);
}

static uint16_t count_available(const struct virtq *queue)
{
	if (queue->event_index && !will_look_again(queue) &&
	    queue->available->idx == queue->next_available) {
		/* Ask for a notification, then look again: the driver may just have missed it. */
		*(volatile uint16_t *)&used_ring(queue)->ring[queue->size] = queue->next_available;
		atomic_thread_fence(memory_order_seq_cst);
	}
	uint16_t count = (uint16_t)(queue->available->idx - queue->next_available);
	atomic_thread_fence(memory_order_acquire);
	return count;
}

bool virtq_pop(struct virtq *queue, struct virtq_chain *chain)
{
	uint16_t count = queue->memory && !queue->fault ? count_available(queue) : 0;

	if (!count)
		return false;
	chain->head = queue->available->ring[queue->next_available % queue->size];
	if (count > queue->size)
		queue->fault = "the available index jumped by more than the queue's size";
	else if (chain->head < queue->size && bit_test(queue->held_heads, chain->head))
		queue->fault = "a request was submitted again while in flight";
	else
		queue->fault = walk_chain(queue, chain);
	if (queue->fault)
		return false;

	bit_set(queue->held_heads, chain->head);
	queue->held++;
	queue->next_available++;
	return true;
}

void virtq_push(struct virtq *queue, const struct virtq_chain *chain, size_t written)
{
	for (unsigned i = 0;
	     queue->memory->dirty && !queue->is_never_written && i < chain->writable.count; i++)
		guest_mark_dirty(queue->memory, chain->writable.pieces[i].iov_base,
				 chain->writable.pieces[i].iov_len);
	used_ring(queue)->ring[queue->next_used++ % queue->size] =
		(struct vring_used_elem){ .id = chain->head, .len = (uint32_t)written };
	bit_clear(queue->held_heads, chain->head);
	queue->held--;
}

void virtq_rewind(struct virtq *queue, uint16_t count)
{
	queue->next_available -= count;
	queue->next_used -= count;
}

void virtq_start_polling(struct virtq *queue)
{
	bool is_alone = (uint16_t)(queue->next_available - queue->published_used) < 2;

	/*
	 * A burst that we answer as fast as it comes looks like lone requests. So now and then one
	 * answer is held back, to see whether the driver waits for it.
	 */
	if (is_alone && !queue->polling_turns && queue->streak < STREAK_STEP) {
		if (++queue->lone_requests % PROBE_INTERVAL)
			return;
		queue->streak = STREAK_STEP;
	}
	queue->polling_turns = POLLING_TURNS + TURNS_EARNED * queue->streak;
	queue->streak += queue->streak < MAX_STREAK;
}

bool virtq_hold_back(struct virtq *queue)
{
	queue->polling_turns = 1;
	queue->streak = MAX_STREAK;
	return (uint16_t)(queue->next_used - queue->published_used) < MAX_BATCH;
}

void virtq_count_turn(struct virtq *queue)
{
	if (queue->polling_turns && !--queue->polling_turns)
		queue->streak /= 2;
}

bool virtq_publish(struct virtq *queue)
{
	uint16_t before = queue->published_used;

	if ((uint16_t)(queue->next_used - before) <=
	    (queue->polling_turns ? queue->streak / STREAK_STEP : 0))
		return false;
	atomic_thread_fence(memory_order_release);
	used_ring(queue)->idx = queue->published_used = queue->next_used;
	atomic_thread_fence(memory_order_seq_cst);
	if (queue->event_index)
		return vring_need_event(queue->available->ring[queue->size], queue->next_used,
					before);
	return !(queue->available->flags & VRING_AVAIL_F_NO_INTERRUPT);
}
