#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	offer_one(0, SPARE, 1, WRITE | NEXT);
}
