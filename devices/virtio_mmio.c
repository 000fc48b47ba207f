/* The registers of the MMIO transport (virtio 1.2, section 4.2.2). */
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "fd.h"
#include "virtio.h"

#define MAGIC 0x74726976 /* "virt" */
#define VERSION 2
#define VENDOR 0x006d6d76 /* "vmm" */

static struct virtq *selected_queue(struct virtio_device *device)
{
	return device->queue_select < device->type->queue_count
		       ? &device->queues[device->queue_select]
		       : NULL;
}

static uint32_t get_half(uint64_t whole, uint32_t half)
{
	return half < 2 ? (uint32_t)(whole >> 32 * half) : 0;
}

static void set_half(uint64_t *whole, uint32_t half, uint32_t value)
{
	if (half < 2)
		*whole ^= (uint64_t)(get_half(*whole, half) ^ value) << 32 * half;
}

static uint32_t read_register(struct virtio_device *device, uint64_t offset)
{
	const struct virtq *queue = selected_queue(device);

	switch (offset) {
	case VIRTIO_MMIO_MAGIC_VALUE:
		return MAGIC;
	case VIRTIO_MMIO_VERSION:
		return VERSION;
	case VIRTIO_MMIO_DEVICE_ID:
		return device->type->id;
	case VIRTIO_MMIO_VENDOR_ID:
		return VENDOR;
	case VIRTIO_MMIO_DEVICE_FEATURES:
		return get_half(device->offered_features, device->offered_select);
	case VIRTIO_MMIO_QUEUE_NUM_MAX:
		return queue ? VIRTQ_MAX_SIZE : 0;
	case VIRTIO_MMIO_QUEUE_READY:
		return queue ? queue->ready : 0;
	case VIRTIO_MMIO_INTERRUPT_STATUS:
		return device->interrupt_status;
	case VIRTIO_MMIO_STATUS:
		return device->status;
	case VIRTIO_MMIO_SHM_LEN_LOW:
	case VIRTIO_MMIO_SHM_LEN_HIGH:
		return UINT32_MAX; /* there is no such region */
	default:
		return 0;
	}
}

static void write_status(struct virtio_device *device, uint32_t status)
{
	if (!status) {
		virtio_reset(device);
		return;
	}
	if (device->features & ~device->offered_features || !virtio_has(device, VIRTIO_F_VERSION_1))
		status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
	device->status |= status & UINT8_MAX & ~(uint32_t)VIRTIO_CONFIG_S_NEEDS_RESET;
	if (device->status & VIRTIO_CONFIG_S_FEATURES_OK && status & VIRTIO_CONFIG_S_DRIVER_OK &&
	    device->phase == VIRTIO_IDLE)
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
		if (!(device->status & VIRTIO_CONFIG_S_FEATURES_OK))
			set_half(&device->features, device->features_select, value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		device->queue_select = value;
		break;
	case VIRTIO_MMIO_QUEUE_NOTIFY:
		fd_signal(device->doorbell.fd);
		break;
	case VIRTIO_MMIO_INTERRUPT_ACK:
		device->interrupt_status &= ~value;
		break;
	case VIRTIO_MMIO_STATUS:
		write_status(device, value);
		break;
	default:
		if (device->phase == VIRTIO_IDLE && selected_queue(device))
			write_queue_register(selected_queue(device), offset, value);
	}
}

void virtio_mmio_read(struct virtio_device *device, uint64_t offset, void *data, size_t size)
{
	uint32_t value;

	memset(data, 0, size);
	if (offset >= VIRTIO_MMIO_CONFIG) {
		offset -= VIRTIO_MMIO_CONFIG;
		if (offset < device->config_size && size <= device->config_size - offset)
			memcpy(data, (const uint8_t *)device->config + offset, size);
	} else if (size == sizeof(value)) {
		pthread_mutex_lock(&device->lock);
		value = read_register(device, offset);
		pthread_mutex_unlock(&device->lock);
		memcpy(data, &value, size);
	}
}

/* None of our devices has configuration that a driver may change. */
void virtio_mmio_write(struct virtio_device *device, uint64_t offset, const void *data, size_t size)
{
	uint32_t value;

	if (size != sizeof(value))
		return;
	memcpy(&value, data, size);
	pthread_mutex_lock(&device->lock);
	write_register(device, offset, value);
	pthread_mutex_unlock(&device->lock);
}
