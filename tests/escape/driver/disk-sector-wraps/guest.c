#include "driver.h"

MISUSE_OF(DISK)
{
	ask_disk(VIRTIO_BLK_T_OUT, BIT(55), 1);
	await(0);
}
