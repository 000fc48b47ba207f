#include "driver.h"

MISUSE_OF(DISK)
{
	/* What is there already, in case it is written before it has been changed. */
	for (unsigned i = 0; i < 64 * KIB; i += 4)
		*word_at(SPARE + i) = 0x6b736964;
	ask_disk(VIRTIO_BLK_T_OUT, 0, 128);
	settle();
	request.header.sector = DISK_SECTORS;
	await(0);
}
