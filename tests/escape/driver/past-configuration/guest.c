#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_RNG)
{
	*reg(0xffc) = UINT32_MAX;
}
