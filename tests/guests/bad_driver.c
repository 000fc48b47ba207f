#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "guest.h"

static volatile uint32_t *reg(unsigned offset)
{
	return word_at(layout_slot_address(LAYOUT_SLOT_RNG) + offset);
}

/* Again and again, starts a queue that lies in the hole. */
void guest(void)
{
	for (int i = 0; i < 100; i++) {
		*reg(VIRTIO_MMIO_STATUS) = 0;
		*reg(VIRTIO_MMIO_DRIVER_FEATURES_SEL) = 1;
		*reg(VIRTIO_MMIO_DRIVER_FEATURES) = 1;
		*reg(VIRTIO_MMIO_QUEUE_NUM) = 8;
		*reg(VIRTIO_MMIO_QUEUE_DESC_LOW) = LAYOUT_VIRTIO;
		*reg(VIRTIO_MMIO_QUEUE_READY) = 1;
		*reg(VIRTIO_MMIO_STATUS) = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;
		if (!(*reg(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET))
			return;
	}
	print("refused every time\n");
}
