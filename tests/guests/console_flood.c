#include "guest.h"

/* It never asks whether there is room. */
void guest(void)
{
	for (;;)
		outsb(LAYOUT_PORT_SERIAL, (const void *)word_at(LAYOUT_KERNEL_MIN), 4096);
}
