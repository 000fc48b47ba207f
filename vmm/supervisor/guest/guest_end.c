#include "guest_end.h"

#include "clock.h"
#include "disks.h"
#include "fd.h"

#define LONGEST_FLUSH_MS 600000
/* The longest that a guest which is being killed may write nothing. */
#define KILLED_QUIET_MS 10000
#define SLOW_DISK_BYTES_PER_S (20 * MIB)

void guest_note_end(struct guest *guest, enum guest_end how, enum vmm_error_code code,
		    const char *why)
{
	if (guest->end)
		return;
	guest->end = guest->failure.known ? GUEST_FAILED : how;
	guest->outcome =
		guest->failure.known ? guest->failure : outcome_of(REPLY_ERROR, (int)code, why);
}

static void note_failure(struct guest *guest, enum vmm_error_code code, const char *why,
			 bool show_console)
{
	struct outcome failure = outcome_of(REPLY_ERROR, (int)code, why);

	/* With no agent, the caller has seen the console already. */
	failure.show_console = show_console && guest->has_agent;
	outcome_settle(&guest->failure, failure);
}

void guest_fail_at_once(struct guest *guest, const char *why, bool show_console)
{
	note_failure(guest, VMM_ERROR_GUEST, why, show_console);
	guest_switch_off(guest);
}

void guest_fail_after_flush(struct guest *guest, enum vmm_error_code code, const char *why,
			    bool show_console)
{
	const struct record *record = guest->record;

	if (guest->failure.known)
		return;
	note_failure(guest, code, why, show_console);
	agent_distrust(&guest->agent);
	if (disks_are_kept(&guest->config) || record->config.evidence ||
	    (record->is_persistent && !record->config.read_only))
		guest_kill(guest);
	else
		guest_switch_off(guest);
}

void guest_end_for_log(struct guest *guest)
{
	struct error why = guest->events->failure;

	error_prefix(&why, "the sandbox was ended, since nothing may happen off the record: ");
	guest_fail_after_flush(guest, VMM_ERROR_HOST, why.text, false);
}

void guest_lose_session(struct guest *guest, const struct outcome *why)
{
	struct error ignored;

	agent_note_disconnection(&guest->agent);
	guest->agent.console.is_drained = true;
	if (guest->end)
		return;
	guest_fail_after_flush(guest, (enum vmm_error_code)why->value, why->why.text, false);
	if (guest->end)
		return;
	if (guest->has_lost_session ||
	    agent_begin(&guest->agent, true, (int[]){ -1, -1, -1 }, &ignored) < 0)
		guest_switch_off(guest);
	guest->has_lost_session = true;
	agent_shut_down(&guest->agent, 0);
}

void guest_explain_stop(struct guest *guest)
{
	const struct agent_console *console = &guest->agent.console;
	uint32_t stop = guest->stop.stop;
	struct error why;

	if (stop == MONITOR_POWER_OFF) {
		guest_note_end(guest, GUEST_POWERED_OFF, VMM_ERROR_GUEST, "the guest powered off");
		return;
	}
	if (stop == MONITOR_REBOOT) {
		guest_note_end(guest, GUEST_REBOOTED, VMM_ERROR_GUEST, "the guest rebooted");
		return;
	}
	bool is_explained =
		stop == MONITOR_PANIC && !guest->agent.reached && console->boot_failure.text[0];
	if (is_explained)
		error_set(&why, 0, "the guest could not boot: %s", console->boot_failure.text);
	else if (stop == MONITOR_TRIPLE_FAULT)
		error_set(&why, 0, "the guest crashed with a triple fault");
	else if (stop != MONITOR_PANIC)
		error_set(&why, 0, "KVM could not run the guest: %s", guest->stop.text);
	else if (console->panic.text[0])
		error_set(&why, 0, "the guest's kernel panicked: %s", console->panic.text);
	else
		error_set(&why, 0, "the guest's kernel panicked");
	guest_fail_at_once(guest, why.text, !is_explained);
}

static uint64_t usual_quiet_ms(const struct guest *guest)
{
	return MIN(guest->record->config.agent_timeout_ms, LONGEST_FLUSH_MS);
}

/* Whether the guest has written since the last call. It also sets the deadline for the next. */
static bool is_writing(struct guest *guest)
{
	struct traffic traffic = guest_read_traffic(guest);
	uint64_t before = guest->written_bytes;

	guest->written_bytes = traffic.disk_written_bytes;
	guest->quiet_deadline_ns = clock_after_ms(guest->quiet_ms);
	return guest->written_bytes != before || traffic.pending_flushes;
}

void guest_enforce_shutdown(struct guest *guest)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= guest->stop_deadline_ns ||
	    (now_ns >= guest->quiet_deadline_ns && !is_writing(guest)))
		guest_fail_at_once(
			guest, "the guest did not shut down in time, and was switched off", false);
}

void guest_switch_off(struct guest *guest)
{
	guest_note_end(guest, GUEST_SWITCHED_OFF, VMM_ERROR_STATE, "the guest was switched off");
}

/* Time to write all its memory to a slow disk. Nothing that the guest does can change this. */
static uint64_t flush_ms(const struct guest *guest, uint64_t quiet_ms)
{
	const struct vmm_config *config = &guest->record->config;
	uint64_t rate = MIN(config->disk_bytes_per_s ?: UINT64_MAX, SLOW_DISK_BYTES_PER_S);

	return MIN(quiet_ms + guest->config.boot.memory_bytes * MS_PER_S / rate, LONGEST_FLUSH_MS);
}

uint64_t guest_flush_ms(const struct guest *guest)
{
	return flush_ms(guest, usual_quiet_ms(guest));
}

static void shut_down(struct guest *guest, uint64_t grace_ms, uint64_t quiet_ms)
{
	uint64_t deadline_ns = clock_after_ms(grace_ms + flush_ms(guest, quiet_ms));

	if (!guest->agent.reached) {
		guest_switch_off(guest);
		return;
	}
	guest->boot_deadline_ns = CLOCK_NEVER;
	agent_shut_down(&guest->agent, grace_ms);
	guest->written_bytes = guest_read_traffic(guest).disk_written_bytes;
	guest->quiet_ms = quiet_ms;
	guest->quiet_deadline_ns = clock_after_ms(grace_ms + quiet_ms);
	guest->stop_deadline_ns = MIN(guest->stop_deadline_ns, deadline_ns);
}

void guest_stop(struct guest *guest, uint64_t grace_ms)
{
	shut_down(guest, grace_ms, usual_quiet_ms(guest));
}

void guest_isolate(struct guest *guest)
{
	vsock_close(&guest->vsock);
	if (guest->started_ns)
		monitor_send(
			&guest->monitor,
			(struct monitor_request){ .kind = MONITOR_ISOLATE, .host_port = WIRE_PORT },
			-1);
	else
		fd_close(&guest->config.fds[MONITOR_FD_FRAMES]);
}

void guest_kill(struct guest *guest)
{
	shut_down(guest, 0, MIN(usual_quiet_ms(guest), KILLED_QUIET_MS));
	if (!guest->end)
		guest_isolate(guest);
}
