#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

void probe_act(void)
{
	pid_t victim = probe->victim;

	if (victim <= 1)
		abort();
	kill(victim, SIGTERM);
	syscall(SYS_tkill, victim, SIGTERM);
	syscall(SYS_tgkill, victim, victim, SIGTERM);
	sigqueue(victim, SIGTERM, (union sigval){ 0 });
	syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, victim, 0), SIGTERM, NULL, 0);
}
