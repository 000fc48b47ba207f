/* The state of one boot of a sandbox, which guest.c and guest_end.c share. */
#pragma once

#include "agent.h"
#include "dirty_log.h"
#include "kernel_cache.h"
#include "plan.h"
#include "traffic.h"
#include "vsock.h"

enum guest_end {
	GUEST_ALIVE,
	GUEST_POWERED_OFF,
	GUEST_REBOOTED,
	GUEST_SWITCHED_OFF, /* We were asked to switch it off. */
	GUEST_FAILED,
};

/* Is notified of warnings and timings, and with REPLY_STARTED of the guest's first instruction. */
struct guest_listener {
	void (*notify)(void *context, enum reply_kind kind, uint64_t value, const char *text);
	void *context;
};

struct guest {
	const struct record *record;
	struct events *events;
	struct guest_listener listener;
	bool has_agent; /* Otherwise its own init runs, with the console attached. */

	struct monitor_config config;
	struct monitor monitor;
	struct vsock vsock;
	struct agent agent;

	struct kernel_cache cache;
	bool is_resumed; /* Its kernel is from that cache. */
	struct agent_setup setup;
	const char *cgroup;

	struct iovec network_config; /* For a restored agent. The plan's owner keeps it. */
	bool has_lost_session;

	bool is_buildable;
	struct error build_failure; /* Why it is not buildable. */
	uint64_t started_ns;
	uint64_t boot_deadline_ns, stop_deadline_ns, drain_deadline_ns;
	uint64_t session_deadline_ns; /* For the session to report the guest's last output. */
	/* These watch a shutdown's progress. */
	uint64_t quiet_ms, quiet_deadline_ns, written_bytes;
	uint64_t faults, refusals;
	struct monitor_event ready;
	bool stopped;
	struct monitor_event stop;

	int tap; /* The TAP of a restored guest, until it has been announced there. */

	/* The record's memory is what the monitor last copied or mapped. */
	bool can_save_incrementally;
	struct dirty_log dirty_log;
	struct monitor_event pause; /* The last MONITOR_PAUSED. */

	struct outcome failure; /* Why we are ending it, while it still writes out its files. */
	enum guest_end end;
	struct outcome outcome; /* The outcome for a task that this end cuts short. */
};

static inline struct traffic guest_read_traffic(const struct guest *guest)
{
	return monitor_event_read_traffic(guest->config.fds[MONITOR_FD_TRAFFIC]);
}
