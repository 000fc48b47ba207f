/* The supervisor's handle on its monitor. Nothing that the monitor does can block these calls. */
#pragma once

#include "jail_parent.h"
#include "monitor_event.h"

/* All zero is a monitor that has not been started. */
struct monitor {
	struct jail jail;
	bool ready; /* It has sent MONITOR_READY, so its guest may have run. */
};

/* The monitor waits for its configuration, and then runs no guest until it is asked to. */
int monitor_spawn(struct monitor *monitor, struct error *err);
int monitor_configure(struct monitor *monitor, const struct monitor_config *config,
		      struct error *err);

/* As jail_receive(), but a malformed event is JAIL_MISBEHAVED. Call jail_poll() before the wait. */
enum jail_event monitor_receive(struct monitor *monitor, struct monitor_event *event,
				struct error *err);

/* Takes SOCKET, which may be -1. */
void monitor_send(struct monitor *monitor, struct monitor_request request, int socket);

/* Its CPU time and resident memory. Both are 0 once it has ended. */
void monitor_measure(const struct monitor *monitor, uint64_t *cpu_ms, uint64_t *memory_bytes);

/* As jail_stop(). */
enum jail_event monitor_end(struct monitor *monitor, struct error *how);
