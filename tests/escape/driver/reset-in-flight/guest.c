#include "driver.h"

MISUSE_OF(DISK)
{
	ask_disk(VIRTIO_BLK_T_IN, 0, 64);
	settle();
	restart();
	*word_at(SPARE + 1024) = 0;
	use_well();
	if (*word_at(SPARE + 1024))
		report_harm("the device has written to RAM after its reset");
}
