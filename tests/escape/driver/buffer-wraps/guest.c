#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, -UINT64_C(0x10000000), 0x10000100, WRITE);
}
