#include "guest.h"

/* Interrupts are off, and it never leaves the CPU. */
void guest(void)
{
	print("hanging\n");
	for (;;)
		continue;
}
