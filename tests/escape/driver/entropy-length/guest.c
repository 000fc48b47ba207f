#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, SPARE, 16 * MIB, WRITE);
	await(0);
	if (queues[0].used.ring[0].len > 4 * KIB)
		report_harm("the guest has chosen how long the device works");
}
