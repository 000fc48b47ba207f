/* It lays everything out rightly. What is wrong comes from the input's sizes, writes and pokes. */
#include <linux/virtio_config.h>

#include "rig.h"

#define QUEUE_BYTES (8 * KIB)
#define AVAILABLE_AT (4 * KIB)
#define USED_AT (5 * KIB)
#define DATA_AT (VIRTIO_MAX_QUEUES * QUEUE_BYTES)
#define MAX_PIECES 8

static uint16_t queue_size = 1, next_descriptors[VIRTIO_MAX_QUEUES];
static uint64_t next_data = DATA_AT, landmarks[4];

static void *ram(uint64_t address)
{
	return host.memory->regions[0].host + address;
}

void driver_write(uint64_t offset, uint32_t value)
{
	virtio_mmio_write(device, offset, &value, sizeof(value));
}

void driver_start(void)
{
	uint64_t features = device->offered_features & ~take_number(input);

	queue_size = (uint16_t)(VIRTQ_MAX_SIZE >> take_below(input, 9));
	driver_write(VIRTIO_MMIO_STATUS, 0);
	memset(ram(0), 0, DATA_AT);
	for (uint32_t half = 0; half < 2; half++) {
		driver_write(VIRTIO_MMIO_DRIVER_FEATURES_SEL, half);
		driver_write(VIRTIO_MMIO_DRIVER_FEATURES, (uint32_t)(features >> 32 * half));
	}
	driver_write(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
	for (uint32_t queue = 0; queue < device->type->queue_count; queue++) {
		uint32_t start = queue * QUEUE_BYTES;

		driver_write(VIRTIO_MMIO_QUEUE_SEL, queue);
		driver_write(VIRTIO_MMIO_QUEUE_NUM, queue_size);
		driver_write(VIRTIO_MMIO_QUEUE_DESC_LOW, start);
		driver_write(VIRTIO_MMIO_QUEUE_AVAIL_LOW, start + AVAILABLE_AT);
		driver_write(VIRTIO_MMIO_QUEUE_USED_LOW, start + USED_AT);
		driver_write(VIRTIO_MMIO_QUEUE_READY, 1);
	}
	if (take_below(input, 8) == 7)
		driver_write(VIRTIO_MMIO_QUEUE_NUM + 4 * take_below(input, 28),
			     (uint32_t)take_number(input));
	driver_write(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

/* Too large a size gets room that runs past the end of RAM. */
static uint64_t allocate(uint64_t size)
{
	if (!range_fits(next_data, size, RAM_BYTES))
		next_data = DATA_AT;
	uint64_t address = next_data;
	next_data += align_up(MIN(size, RAM_BYTES - next_data), sizeof(struct vring_desc));
	return address;
}

static unsigned cut_up(struct vring_desc *pieces, uint64_t address, uint64_t size, uint16_t flags,
		       unsigned count)
{
	count = size ? count : 0;
	for (unsigned i = 0; i < count; i++)
		pieces[i] = (struct vring_desc){
			.addr = address + size / count * i,
			.len = (uint32_t)(i + 1 < count ? size / count : size - size / count * i),
			.flags = flags | VRING_DESC_F_NEXT
		};
	return count;
}

static uint16_t place(unsigned queue, struct vring_desc *pieces, unsigned count, bool is_indirect)
{
	struct vring_desc *table = ram(queue * QUEUE_BYTES), pointer;
	uint16_t head = next_descriptors[queue] % queue_size;

	pieces[count - 1].flags &= (uint16_t)~VRING_DESC_F_NEXT;
	landmarks[0] = queue * QUEUE_BYTES + head * sizeof(*table);
	if (is_indirect) {
		uint32_t size = count * sizeof(*pieces);

		for (unsigned i = 0; i < count; i++)
			pieces[i].next = (uint16_t)(i + 1);
		pointer = (struct vring_desc){ landmarks[1] = allocate(size), size,
					       VRING_DESC_F_INDIRECT, 0 };
		memcpy(ram(pointer.addr), pieces, size);
		pieces = &pointer;
		count = 1;
	}
	for (unsigned i = 0; i < count; i++) {
		struct vring_desc *slot = &table[next_descriptors[queue]++ % queue_size];

		*slot = pieces[i];
		slot->next = next_descriptors[queue] % queue_size;
	}
	return head;
}

void driver_offer(unsigned queue, struct iovec header, uint64_t read_bytes, uint64_t write_bytes)
{
	struct vring_avail *available = ram(queue * QUEUE_BYTES + AVAILABLE_AT);
	struct vring_desc pieces[MAX_PIECES] = { 0 };
	uint64_t choices = take(input, 1),
		 address = landmarks[2] = allocate(header.iov_len + MIN(read_bytes, RAM_BYTES));
	unsigned count = cut_up(pieces, address, header.iov_len + read_bytes, 0, 1 + choices % 4);

	memcpy(ram(address), header.iov_base, header.iov_len);
	count += cut_up(pieces + count, allocate(write_bytes), write_bytes, VRING_DESC_F_WRITE,
			1 + choices / 4 % 4);
	landmarks[3] = queue * QUEUE_BYTES + AVAILABLE_AT;
	for (unsigned copies = choices >= 224 ? 3 * VIRTIO_BUDGET : 1; copies; copies--)
		available->ring[available->idx++ % queue_size] =
			place(queue, pieces, MAX(count, 1), choices & 16);
	driver_write(VIRTIO_MMIO_QUEUE_NOTIFY, queue);
}

uint64_t driver_take_address(void)
{
	uint64_t landmark = landmarks[take_below(input, ARRAY_LEN(landmarks))];

	return landmark + take_number(input);
}
