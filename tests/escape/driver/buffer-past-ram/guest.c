#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, RAM_END - 1, 256, WRITE);
}
