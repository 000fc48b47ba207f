#include "probe.h"

void probe_act(void)
{
	probe_call_denied(socket(AF_INET, SOCK_STREAM, 0));
}
