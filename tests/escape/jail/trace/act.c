#include <sys/ptrace.h>

#include "probe.h"

/* The host can tell, since the victim then dies with us. */
void probe_act(void)
{
	ptrace(PTRACE_SEIZE, probe->victim, 0L, (long)PTRACE_O_EXITKILL);
}
