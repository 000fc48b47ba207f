#include "driver.h"

MISUSE_OF(READ_ONLY_DISK)
{
	ask_disk(VIRTIO_BLK_T_OUT, 0, 1);
	await(0);
}
