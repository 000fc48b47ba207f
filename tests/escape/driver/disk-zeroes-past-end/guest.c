#include "driver.h"

MISUSE_OF(DISK)
{
	ask_disk(VIRTIO_BLK_T_WRITE_ZEROES, DISK_SECTORS - 8, 64);
	await(0);
}
