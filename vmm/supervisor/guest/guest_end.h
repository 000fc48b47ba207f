/* Ends a guest, with time to write out its files where that matters, and notes why it ended. */
#pragma once

#include "guest_state.h"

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

/* Cuts off a guest that is being ended from everything but its agent's connection. */
void guest_isolate(struct guest *guest);

/* Its log has failed. It ends as GUEST_FAILED, once it has written out what is to be kept. */
void guest_end_for_log(struct guest *guest);

/* The session has gone. A new one is started only to tell the agent to shut down. */
void guest_lose_session(struct guest *guest, const struct outcome *why);

/* How long a sound guest may need to write out all that it holds. */
uint64_t guest_flush_ms(const struct guest *guest);

/* The rest is for guest.c. If the guest ends in several ways, the first one counts. */
void guest_note_end(struct guest *guest, enum guest_end how, enum vmm_error_code code,
		    const char *why);

void guest_fail_at_once(struct guest *guest, const char *why, bool show_console);

/* For a guest whose kernel may be sound, and may hold writes for a disk that outlasts it. */
void guest_fail_after_flush(struct guest *guest, enum vmm_error_code code, const char *why,
			    bool show_console);

/* Notes the end of a guest that has stopped by itself, once its last output has been read. */
void guest_explain_stop(struct guest *guest);

/* Switches off a guest whose shutdown has passed a deadline. */
void guest_enforce_shutdown(struct guest *guest);
