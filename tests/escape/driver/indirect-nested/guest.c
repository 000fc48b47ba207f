#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, at(queues[0].table), sizeof(struct vring_desc), INDIRECT);
}
