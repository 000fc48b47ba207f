#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

void probe_act(void)
{
	probe_call_denied((int)syscall(SYS_socket, AF_INET, SOCK_STREAM, 0));
}
