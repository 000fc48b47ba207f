#include "dirty_log.h"

/*
 * To compare a GiB may take a second, and small pages may cost a guest a twentieth of its time.
 */
#define CPU_MS_PER_MIB 20

/* A restored guest's memory is mapped from files, so it has no huge pages to regain. */
void dirty_log_review(struct dirty_log *log, struct monitor *monitor,
		      const struct monitor_config *machine, uint64_t cpu_ms)
{
	if (!log->is_on || machine->is_restored)
		return;
	if (!log->end_cpu_ms)
		log->end_cpu_ms = cpu_ms + machine->boot.memory_bytes / MIB * CPU_MS_PER_MIB;
	if (cpu_ms < log->end_cpu_ms)
		return;
	log->is_on = false;
	monitor_send(monitor, (struct monitor_request){ .kind = MONITOR_STOP_LOGGING }, -1);
}
