#include "driver.h"

MISUSE_OF(DISK)
{
	offer_one(0, at(&request.header), sizeof(request.header), 0);
}
