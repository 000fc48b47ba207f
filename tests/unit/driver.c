#include "driver.h"

#include <sys/eventfd.h>

#include "pages.h"

static struct throttle throttles[THROTTLE_COUNT];
static struct traffic traffic;
struct device_host host;
const char *last_fault = "", *last_refusal = "";
struct driver_queue queues[VIRTIO_MAX_QUEUES];

static struct guest_memory memory;
static size_t allocated = PAGE_BYTES;
static struct virtio_device *current;

static void note_fault(const struct device_host *unused, const char *device, const char *reason,
		       bool needs_reset)
{
	(void)unused;
	(void)device;
	*(needs_reset ? &last_fault : &last_refusal) = reason;
}

void guest_create(int round)
{
	/* From the heap, so that ASan sees any access past either end. */
	memory.regions[0] = (struct guest_region){ GPA(0), RAM_BYTES, calloc(1, RAM_BYTES) };
	host = (struct device_host){ round % ENGINES ? io_open_poll(&problem)
						     : io_open_uring(-1, &problem),
				     &memory,
				     note_fault,
				     throttles,
				     &traffic,
				     NULL };
	REQUIRE(host.io && memory.regions[0].host);
	FOR_EACH (throttle, throttles)
		SUCCEEDS(throttle_open(throttle, host.io, &problem));
}

void *guest_allocate(size_t size)
{
	void *data = guest_pointer(allocated);

	allocated += align_up(size, 16);
	REQUIRE(allocated <= RAM_BYTES);
	return data;
}

uint64_t guest_address(const void *data)
{
	return (uint64_t)((const uint8_t *)data - memory.regions[0].host);
}

void *guest_pointer(uint64_t address)
{
	return memory.regions[0].host + address;
}

void guest_turn(void)
{
	SUCCEEDS(io_run(host.io, true, &problem));
}

void guest_settle(void)
{
	for (int idle = 0; idle < 3;) {
		SUCCEEDS(io_run(host.io, false, &problem));
		idle = io_has_tasks(host.io) || !STAILQ_EMPTY(&host.io->submitted) ? 0 : idle + 1;
	}
}

uint32_t driver_read(unsigned offset)
{
	uint32_t value;

	memcpy(&value, (const char *)&current->registers + offset, sizeof(value));
	return value;
}

void driver_write(unsigned offset, uint32_t value)
{
	virtio_mmio_write(current, offset, &value, sizeof(value));
}

static void *place_ring(unsigned offset, size_t element_bytes)
{
	void *ring = guest_allocate(6 + QUEUE_SIZE * element_bytes);

	driver_write(offset, (uint32_t)guest_address(ring));
	return ring;
}

void driver_switch_to(struct virtio_device *device)
{
	REQUIRE(device);
	current = device;
}

void driver_prepare(struct virtio_device *device, uint64_t features)
{
	driver_switch_to(device);
	driver_write(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER);
	for (uint32_t half = 0; half < 2; half++) {
		driver_write(VIRTIO_MMIO_DEVICE_FEATURES_SEL, half);
		driver_write(VIRTIO_MMIO_DRIVER_FEATURES_SEL, half);
		driver_write(VIRTIO_MMIO_DRIVER_FEATURES,
			     driver_read(VIRTIO_MMIO_DEVICE_FEATURES) &
				     (uint32_t)(features >> 32 * half));
	}
	driver_write(VIRTIO_MMIO_STATUS,
		     driver_read(VIRTIO_MMIO_STATUS) | VIRTIO_CONFIG_S_FEATURES_OK);
	for (uint32_t i = 0; i < device->type->queue_count; i++) {
		driver_write(VIRTIO_MMIO_QUEUE_SEL, i);
		driver_write(VIRTIO_MMIO_QUEUE_NUM, QUEUE_SIZE);
		queues[i] = (struct driver_queue){
			.descriptors =
				place_ring(VIRTIO_MMIO_QUEUE_DESC_LOW, sizeof(struct vring_desc)),
			.available = place_ring(VIRTIO_MMIO_QUEUE_AVAIL_LOW, sizeof(uint16_t)),
			.used = place_ring(VIRTIO_MMIO_QUEUE_USED_LOW,
					   sizeof(struct vring_used_elem)),
		};
		driver_write(VIRTIO_MMIO_QUEUE_READY, 1);
	}
}

void driver_go(void)
{
	driver_write(VIRTIO_MMIO_STATUS,
		     driver_read(VIRTIO_MMIO_STATUS) | VIRTIO_CONFIG_S_DRIVER_OK);
}

void driver_start(struct virtio_device *device, uint64_t features)
{
	driver_prepare(device, features);
	driver_go();
	REQUIRE(current->phase == VIRTIO_RUNNING);
}

static void *write_reset(void *unused)
{
	driver_write(VIRTIO_MMIO_STATUS, 0);
	return unused;
}

/* The write returns only when the loop has done its part, so it needs a thread, as a vCPU has. */
void driver_reset(void)
{
	pthread_t vcpu;

	REQUIRE(pthread_create(&vcpu, NULL, write_reset, NULL) == 0);
	while (current->phase != VIRTIO_IDLE)
		guest_turn();
	pthread_join(vcpu, NULL);
}

void driver_offer_head(unsigned queue, uint16_t head)
{
	struct vring_avail *available = queues[queue].available;

	available->ring[available->idx++ % QUEUE_SIZE] = head;
	driver_write(VIRTIO_MMIO_QUEUE_NOTIFY, queue);
}

uint16_t driver_offer(unsigned queue, const struct buffer *buffers, unsigned count)
{
	uint16_t head = queues[queue].next_descriptor++ % QUEUE_SIZE;
	struct vring_desc *slot = &queues[queue].descriptors[head];
	struct vring_desc *table = count > 1 ? guest_allocate(count * sizeof(*table)) : slot;

	*slot = (struct vring_desc){ guest_address(table), (uint32_t)(count * sizeof(*table)),
				     VRING_DESC_F_INDIRECT, 0 };
	for (unsigned i = 0; i < count; i++)
		table[i] = (struct vring_desc){
			.addr = guest_address(buffers[i].data),
			.len = (uint32_t)buffers[i].size,
			.flags = (buffers[i].writable ? VRING_DESC_F_WRITE : 0) |
				 (i + 1 < count ? VRING_DESC_F_NEXT : 0),
			.next = (uint16_t)(i + 1),
		};
	driver_offer_head(queue, head);
	return head;
}

bool driver_has_used(unsigned queue)
{
	return queues[queue].used->idx != queues[queue].next_used;
}

struct vring_used_elem driver_await(unsigned queue)
{
	while (!driver_has_used(queue))
		guest_turn();
	return queues[queue].used->ring[queues[queue].next_used++ % QUEUE_SIZE];
}

bool driver_interrupted(void)
{
	eventfd_t count;

	return eventfd_read(current->interrupt_fd, &count) == 0;
}
