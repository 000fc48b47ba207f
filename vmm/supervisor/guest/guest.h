/* One boot of a sandbox, from the plan of its machine to the end of its monitor. */
#pragma once

#include "agent.h"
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

	bool can_save_incrementally; /* The record's memory is what the monitor copied or mapped
					last. */
	struct monitor_event pause;  /* The last MONITOR_PAUSED. */

	struct outcome failure; /* Why we are ending it, while it still writes out its files. */
	enum guest_end end;
	struct outcome outcome; /* The outcome for a task that this end cuts short. */
};

/* Opens and checks all that the record names. NULL on failure. */
struct guest *guest_plan(const struct plan *plan, struct tasks *tasks,
			 struct guest_listener listener, struct error *err);

/*
 * Has a monitor make the machine, while the caller begins the log. CGROUP may be NULL. A guest
 * with no agent takes STDIO for its console.
 */
void guest_build(struct guest *guest, const char *cgroup, int stdio[2]);

/* Lets it boot. If it could not be built, this says why, now that there is a log for that. */
int guest_start(struct guest *guest, struct error *err);

/* Loads a saved guest. If it IS_HELD, it does not run before guest_let_go(). */
int guest_load(struct guest *guest, const struct checkpoint *saved, bool is_held,
	       struct error *err);
void guest_let_go(struct guest *guest);

void guest_watch(struct guest *guest, struct pollset *set);
void guest_pump(struct guest *guest);

static inline bool guest_is_ready(const struct guest *guest)
{
	return guest->has_agent ? guest->agent.has_booted : guest->monitor.ready;
}

/* Whether its network card is up, which may be before its init has booted. */
static inline bool guest_can_be_called(const struct guest *guest)
{
	return guest->has_agent && !guest->config.is_restored ? guest->agent.reached
							      : guest_is_ready(guest);
}

/* Whether it has powered off or rebooted by itself, which a sound guest does after a sync. */
static inline bool guest_has_shut_down(const struct guest *guest)
{
	return guest->stopped &&
	       (guest->stop.stop == MONITOR_POWER_OFF || guest->stop.stop == MONITOR_REBOOT);
}

/*
 * Asks it to shut down. After the grace it has guest_flush_ms(), and is switched off sooner if it
 * writes nothing for as long as its agent may be silent. A later call can only shorten that.
 */
void guest_stop(struct guest *guest, uint64_t grace_ms);

/* As guest_stop(), with no grace and a shorter timeout. It is isolated, since it may not comply. */
void guest_kill(struct guest *guest);

/* Ends it at once. What it has not written out is lost. */
void guest_switch_off(struct guest *guest);

/* Its log has failed. It ends as GUEST_FAILED, once it has written out what is to be kept. */
void guest_end_for_log(struct guest *guest);

/* The session has gone. A new one is started only to tell the agent to shut down. */
void guest_lose_session(struct guest *guest, const struct outcome *why);

/* How long a sound guest may need to write out all that it holds. */
uint64_t guest_flush_ms(const struct guest *guest);

/* Takes the socket to a gateway, before the start or after it. */
void guest_plug(struct guest *guest, int frames);

/* Cuts off a guest that is being ended from everything but its agent's connection. */
void guest_isolate(struct guest *guest);

/* The record's rates have changed. */
void guest_apply_rates(struct guest *guest);

struct traffic guest_read_traffic(const struct guest *guest);

/* Fills all of STATS but disk_bytes. */
void guest_measure(struct guest *guest, struct vmm_stats *stats);

/* For a guest that has ended. Afterwards, `monitor.ready` says whether it has ever run. */
void guest_end_monitor(struct guest *guest);

/* Ends the monitor and waits for it, if that has not been done. */
void guest_free(struct guest *guest);
