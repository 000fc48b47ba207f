/* One boot of a sandbox, from the plan of its machine to the exit of its monitor. */
#pragma once

#include "guest_end.h"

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

/* Takes the socket to a gateway, before the start or after it. */
void guest_plug(struct guest *guest, int frames);

/* The record's rates have changed. */
void guest_apply_rates(struct guest *guest);

/* Fills all of STATS but disk_bytes. */
void guest_measure(struct guest *guest, struct vmm_stats *stats);

/* For a guest that has ended. Afterwards, `monitor.ready` says whether it has ever run. */
void guest_end_monitor(struct guest *guest);

/* Ends the monitor and waits for it, if that has not been done. */
void guest_free(struct guest *guest);
