#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_NET)
{
	offer_one(TRANSMIT, SPARE, 3, 0);
}
