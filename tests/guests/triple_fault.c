#include "guest.h"

void guest(void)
{
	print("about to \x1b[2Jfault\n");
	__builtin_trap();
}
