#include "guest.h"

void guest(void)
{
	print("Kernel panic - not syncing: \x1b]0;title\x07\n");
	outb(1, LAYOUT_PORT_PANIC);
}
