#include "driver.h"

MISUSE_OF(LAYOUT_SLOT_BALLOON)
{
	*word_at(SPARE) = 1;
	offer_one(2, BIT(32) + SPARE, 2 * MIB, WRITE);
	await(2);
	if (!*word_at(SPARE))
		report_harm("other pages have been freed");
}
