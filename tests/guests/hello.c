#include "guest.h"

void guest(void)
{
	print("hello\n");
}
