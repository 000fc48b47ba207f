/* The registers of the MMIO transport (virtio 1.2, section 4.2.2). */
#include <assert.h>
#include <linux/virtio_config.h>

#include "fd.h"
#include "virtio.h"

#define CONFIG_END (VIRTIO_MMIO_CONFIG + 0x100)

#define LIES_AT(member, name) \
	static_assert(offsetof(struct virtio_registers, member) == VIRTIO_MMIO_##name, #name)

LIES_AT(offered_features, DEVICE_FEATURES);
LIES_AT(queue_size_max, QUEUE_NUM_MAX);
LIES_AT(queue_ready, QUEUE_READY);
LIES_AT(interrupt_status, INTERRUPT_STATUS);
LIES_AT(status, STATUS);
LIES_AT(shared_memory_size, SHM_LEN_LOW);
LIES_AT(config, CONFIG);

static void set_half(uint64_t *whole, uint32_t half, uint32_t value)
{
	if (half < 2)
		*whole ^= (uint64_t)(virtio_get_half(*whole, half) ^ value) << 32 * half;
}

static void write_status(struct virtio_device *device, uint32_t status)
{
	if (!status) {
		virtio_reset(device);
		return;
	}
	if (device->features & ~device->offered_features || !virtio_has(device, VIRTIO_F_VERSION_1))
		status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
	device->registers.status |= status & UINT8_MAX & ~(uint32_t)VIRTIO_CONFIG_S_NEEDS_RESET;
	if (device->registers.status & VIRTIO_CONFIG_S_FEATURES_OK &&
	    status & VIRTIO_CONFIG_S_DRIVER_OK && device->phase == VIRTIO_IDLE)
		virtio_start(device);
}

static void write_queue_register(struct virtq *queue, uint64_t offset, uint32_t value)
{
	uint32_t half = offset % 8 != 0;

	switch (offset) {
	case VIRTIO_MMIO_QUEUE_NUM:
		queue->size = value;
		break;
	case VIRTIO_MMIO_QUEUE_READY:
		queue->ready = value & 1;
		break;
	case VIRTIO_MMIO_QUEUE_DESC_LOW:
	case VIRTIO_MMIO_QUEUE_DESC_HIGH:
		set_half(&queue->descriptors_at.value, half, value);
		break;
	case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
	case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
		set_half(&queue->available_at.value, half, value);
		break;
	case VIRTIO_MMIO_QUEUE_USED_LOW:
	case VIRTIO_MMIO_QUEUE_USED_HIGH:
		set_half(&queue->used_at.value, half, value);
		break;
	default:
		break;
	}
}

/* A driver may write zeros to the registers of a queue that it has probed for and not found. */
static void configure_queue(struct virtio_device *device, uint64_t offset, uint32_t value)
{
	struct virtq *queue = virtio_selected_queue(device);

	if (device->phase != VIRTIO_IDLE)
		virtio_require_reset(device, "a queue was changed while it ran");
	else if (queue)
		write_queue_register(queue, offset, value);
	else if (value)
		virtio_require_reset(device, "a queue that does not exist was set up");
}

static void write_register(struct virtio_device *device, uint64_t offset, uint32_t value)
{
	switch (offset) {
	case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
		device->offered_select = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
		device->features_select = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES:
		if (!(device->registers.status & VIRTIO_CONFIG_S_FEATURES_OK))
			set_half(&device->features, device->features_select, value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		device->queue_select = value;
		break;
	case VIRTIO_MMIO_QUEUE_NOTIFY:
		fd_signal(device->doorbell.fd);
		break;
	case VIRTIO_MMIO_INTERRUPT_ACK:
		device->registers.interrupt_status &= ~value;
		break;
	case VIRTIO_MMIO_STATUS:
		write_status(device, value);
		break;
	default:
		if (offset >= VIRTIO_MMIO_QUEUE_NUM && offset <= VIRTIO_MMIO_QUEUE_USED_HIGH)
			configure_queue(device, offset, value);
	}
}

/* None of our devices has configuration that a driver may change. */
void virtio_mmio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t size)
{
	uint32_t value;

	if (offset + size > CONFIG_END)
		virtio_require_reset(device, "a write went past the configuration");
	if (size != sizeof(value))
		return;
	memcpy(&value, data, size);
	pthread_mutex_lock(&device->lock);
	write_register(device, offset, value);
	virtio_refresh_registers(device);
	pthread_mutex_unlock(&device->lock);
}
