#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, layout_slot_address(misused_slot), 256, WRITE);
}
