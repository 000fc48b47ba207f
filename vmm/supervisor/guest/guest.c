#include "guest.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "disks.h"
#include "fd.h"
#include "host.h"
#include "pages.h"
#include "quota.h"
#include "tap.h"
#include "volume.h"

/* The time that a monitor has to pass on what its guest sent before it stopped. */
#define DRAIN_MS 2000
#define MAX_FAULT_WARNINGS 8
/* After this many, a fault is logged each time that their number has doubled. */
#define MAX_LOGGED_FAULTS 64

static void notify(const struct guest *guest, enum reply_kind kind, uint64_t value,
		   const char *text)
{
	guest->listener.notify(guest->listener.context, kind, value, text);
}

static void warn(const struct guest *guest, const struct error *warning)
{
	notify(guest, REPLY_WARNING, 0, warning->text);
}

static void note_time(const struct guest *guest, const char *step)
{
	notify(guest, REPLY_TIMING, clock_now_ns(), step);
}

static void look_in_cache(struct guest *guest)
{
	int entry = kernel_cache_open(&guest->cache, &guest->record->config, &guest->config);

	guest->config.fds[MONITOR_FD_CACHED_KERNEL] = entry;
	guest->is_resumed = entry >= 0;
}

struct guest *guest_plan(const struct plan *plan, struct tasks *tasks,
			 struct guest_listener listener, struct error *err)
{
	struct guest *guest = pages_reserve(sizeof(*guest), err);
	const struct vmm_config *config = &plan->record->config;
	struct error warning;

	if (!guest)
		return NULL;
	guest->record = plan->record;
	guest->events = tasks->events;
	guest->listener = listener;
	guest->has_agent = plan->has_agent;
	guest->boot_deadline_ns = guest->stop_deadline_ns = guest->drain_deadline_ns = CLOCK_NEVER;
	guest->quiet_deadline_ns = guest->session_deadline_ns = CLOCK_NEVER;
	guest->tap = guest->cache.directory = -1;
	guest->setup = AGENT_SETUP_NONE;
	agent_init(&guest->agent, tasks, config);
	vsock_init(&guest->vsock, &guest->monitor);
	/* The monitor's program starts while we open the inputs. */
	guest->is_buildable = monitor_spawn(&guest->monitor, &guest->build_failure) == 0;
	if (plan_machine(plan, &guest->config, &guest->setup, err) < 0 ||
	    vsock_listen(&guest->vsock, config->vsock, err) < 0) {
		err->code = err->code ?: VMM_ERROR_INVALID;
		guest_free(guest);
		return NULL;
	}
	if (plan_is_warm(plan) && config->tap)
		guest->tap = fcntl(guest->config.fds[MONITOR_FD_FRAMES], F_DUPFD_CLOEXEC, 0);
	if (plan_is_warm(plan) && plan->network_config)
		guest->network_config = *plan->network_config;
	if (!guest->config.is_restored) {
		tasks->counters = (struct wire_limit_counters){ 0 };
		look_in_cache(guest);
	}
	error_set(&warning, 0, "the guest can use up all %luM of this host's memory and swap",
		  host_memory_bytes() / MIB);
	if (config->memory_bytes > host_memory_bytes())
		warn(guest, &warning);
	return guest;
}

static int configure_monitor(struct guest *guest, struct error *err)
{
	if (guest->cgroup && quota_enter(guest->cgroup, guest->monitor.jail.pid, err) < 0)
		return -1;
	return monitor_configure(&guest->monitor, &guest->config, err);
}

static int launch(struct guest *guest, int stdio[2], struct error *err)
{
	int *fds = guest->config.fds, ends[2];

	fds[MONITOR_FD_KVM] = host_open_kvm(err);
	if (fds[MONITOR_FD_KVM] < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make the console");
	AUTO_CLOSE int console = ends[0];
	fds[MONITOR_FD_CONSOLE] = ends[1];
	note_time(guest, "inputs checked");
	if (configure_monitor(guest, err) < 0)
		return -1;
	/* The session starts while the monitor makes the machine. */
	int given[3] = { fd_take(&console), -1, -1 };
	for (int i = 0; i < 2 && !guest->has_agent; i++)
		given[1 + i] = fd_take(&stdio[i]);
	if (agent_begin(&guest->agent, guest->has_agent, given, err) < 0)
		return -1;
	if (guest->network_config.iov_base)
		agent_set_network(&guest->agent, guest->network_config);
	return 0;
}

void guest_build(struct guest *guest, const char *cgroup, int stdio[2])
{
	guest->cgroup = cgroup;
	if (guest->is_buildable)
		guest->is_buildable = launch(guest, stdio, &guest->build_failure) == 0;
}

static void expect_agent(struct guest *guest)
{
	guest->boot_deadline_ns = clock_after_ms(guest->record->config.boot_timeout_ms);
	if (guest->tap >= 0)
		tap_announce(guest->tap, guest->config.mac);
	fd_close(&guest->tap);
}

/* We keep only the counters, and the disks, which carry locks. */
static void close_monitors_files(struct guest *guest)
{
	for (int i = 0; i < MONITOR_FD_COUNT; i++)
		if (i < MONITOR_FD_TRAFFIC || i >= MONITOR_FD_FROZEN)
			fd_close(&guest->config.fds[i]);
}

int guest_start(struct guest *guest, struct error *err)
{
	if (!guest->is_buildable) {
		*err = guest->build_failure;
		return -1;
	}
	/* If a cached kernel does not load, a second monitor will need the same files. */
	if (!guest->is_resumed)
		close_monitors_files(guest);
	guest->started_ns = clock_now_ns();
	if (guest->config.is_restored)
		return 0;
	monitor_send(&guest->monitor, (struct monitor_request){ .kind = MONITOR_START }, -1);
	if (guest->has_agent)
		expect_agent(guest);
	return 0;
}

int guest_load(struct guest *guest, const struct checkpoint *saved, bool is_held, struct error *err)
{
	const struct wire_boot_id *id = &guest->agent.tasks->head.boot_id;
	struct monitor_request load = {
		MONITOR_LOAD,
		.flags = is_held ? MONITOR_HELD : 0,
		.boot_id = { id->address, id->size, .old = { id->value[0], id->value[1] } },
	};
	int state = fd_holding(saved->machine.iov_base, saved->machine.iov_len);

	if (state < 0)
		return fail_errno(err, "cannot make a file in memory");
	arc4random_buf(load.boot_id.fresh, sizeof(load.boot_id.fresh));
	monitor_send(&guest->monitor, load, state);
	agent_restore(&guest->agent, guest->config.is_clone ? guest->record : NULL);
	guest->can_save_incrementally = true;
	guest->dirty_log = DIRTY_LOG_BEGUN;
	if (!is_held)
		expect_agent(guest);
	return 0;
}

static json_t *name_layers(json_t *names, jail_layers layers)
{
	char name[32];

	for (int layer = 0; layer < JAIL_LAYER_COUNT; layer++) {
		jail_describe(layers & BIT(layer), name, sizeof(name));
		if (name[0])
			json_array_append_new(names, json_string(name));
	}
	return names;
}

static void log_jail(const struct guest *guest)
{
	json_t *mandatory = json_pack("[ssss]", "seccomp", "no_new_privs", "no capabilities",
				      "resource limits");
	jail_layers layers = guest->monitor.jail.layers;

	events_record(guest->events, EVENT_JAIL,
		      json_pack("{so so ss}", "layers", name_layers(mandatory, layers), "missing",
				name_layers(json_array(), ~layers), "io",
				guest->ready.text[0] ? "ppoll" : "io_uring"),
		      NULL);
}

/* The log of a migrated guest has arrived only now, so the jail is logged here. */
void guest_let_go(struct guest *guest)
{
	log_jail(guest);
	monitor_send(&guest->monitor, (struct monitor_request){ .kind = MONITOR_RESUME }, -1);
	expect_agent(guest);
}

static void begin(struct guest *guest, const struct monitor_event *ready)
{
	static const char *const milestones[MONITOR_MILESTONE_COUNT] = {
		[MONITOR_JAILED] = "monitor jailed",
		[MONITOR_VM_MADE] = "VM created",
	};
	const char *loaded = guest->config.is_restored ? "state loaded"
			     : guest->is_resumed       ? "cached kernel loaded"
						       : "kernel loaded";
	struct error warning;

	for (int i = 0; i < MONITOR_MILESTONE_COUNT; i++)
		notify(guest, REPLY_TIMING, ready->ready.milestones_ns[i], milestones[i] ?: loaded);
	note_time(guest, "jail sealed");
	close_monitors_files(guest);
	if (!guest->is_resumed)
		agent_setup_close(&guest->setup);
	guest->ready = *ready;
	log_jail(guest);
	if (jail_format_warning(guest->monitor.jail.layers, warning.text, home_is_first_time))
		warn(guest, &warning);
	error_set(&warning, 0, "using slower I/O, without io_uring (%s)", ready->text);
	if (ready->text[0])
		warn(guest, &warning);
	notify(guest, REPLY_STARTED, 0, "");
	if (guest->record->config.volumes && disks_are_kept(&guest->config))
		monitor_send(&guest->monitor,
			     (struct monitor_request){ .kind = MONITOR_KEEP_RESERVE },
			     volume_make_reserve());
}

/* Requests that were only refused are counted apart, so that they cannot hide a reset. */
static void note_fault(struct guest *guest, const char *fault, bool needs_reset)
{
	uint64_t count = needs_reset ? ++guest->faults : ++guest->refusals;
	struct error warning;

	if (count <= MAX_LOGGED_FAULTS || powerof2(count))
		events_record(guest->events, EVENT_FAULT,
			      json_pack("{so so sb}", "reason", json_text(fault), "count",
					json_count(count), "needs_reset", needs_reset),
			      NULL);
	if (!needs_reset || count > MAX_FAULT_WARNINGS)
		return;
	error_set(&warning, 0, "the guest misused a device, which needs a reset: %s", fault);
	warn(guest, &warning);
}

static void answer_dial(struct guest *guest, const struct monitor_event *event)
{
	struct monitor_request answer = { .kind = MONITOR_ANSWER, .id = event->dial.id };

	if (event->dial.host_port == WIRE_SETUP_PORT && agent_setup_is_waiting(&guest->setup))
		monitor_send(&guest->monitor, answer, agent_setup_answer(&guest->setup));
	else if (event->dial.host_port != WIRE_PORT)
		vsock_dial(&guest->vsock, event->dial.id, event->dial.host_port);
	else
		monitor_send(&guest->monitor, answer,
			     guest->has_agent ? agent_answer(&guest->agent, event->dial.guest_port)
					      : -1);
}

static void handle_event(struct guest *guest, const struct monitor_event *event)
{
	switch ((enum monitor_event_kind)event->kind) {
	case MONITOR_READY:
		begin(guest, event);
		break;
	case MONITOR_STOPPED:
		guest->stopped = true;
		guest->stop = *event;
		guest->drain_deadline_ns = MIN(guest->drain_deadline_ns, clock_after_ms(DRAIN_MS));
		break;
	case MONITOR_FAULT:
		note_fault(guest, event->text, event->needs_reset);
		break;
	case MONITOR_DIAL:
		answer_dial(guest, event);
		break;
	case MONITOR_PAUSED:
		guest->pause = *event;
		break;
	}
}

/* For a monitor that has failed to load a cached kernel. The guest has not run. */
static int boot_instead(struct guest *guest, struct error *err)
{
	kernel_cache_discard(&guest->cache);
	fd_close(&guest->config.fds[MONITOR_FD_CACHED_KERNEL]);
	guest->is_resumed = false;
	guest->config.rates = plan_rates(&guest->record->config);
	if (monitor_spawn(&guest->monitor, err) < 0 || configure_monitor(guest, err) < 0)
		return -1;
	return guest_start(guest, err);
}

static void receive_from_monitor(struct guest *guest)
{
	struct monitor_event event;
	struct error err;
	enum jail_event found = monitor_receive(&guest->monitor, &event, &err);

	if (found == JAIL_MESSAGE)
		handle_event(guest, &event);
	if (found >= 0 && clock_now_ns() >= guest->drain_deadline_ns)
		found = monitor_end(&guest->monitor, &err);
	if (found >= 0 || (found == JAIL_FAILED && guest->is_resumed && !guest->monitor.ready &&
			   boot_instead(guest, &err) == 0))
		return;
	if (found == JAIL_VIOLATION || found == JAIL_MISBEHAVED) {
		events_record_violation(guest->events, "monitor", err.text);
		guest_fail_at_once(guest, err.text, false);
	}
	guest->drain_deadline_ns = CLOCK_NEVER;
	if (found == JAIL_FAILED)
		guest_note_end(guest, GUEST_FAILED, VMM_ERROR_HOST, err.text);
	else if (!guest->stopped)
		guest_note_end(guest, GUEST_FAILED, VMM_ERROR_INTERNAL, err.text);
}

void guest_watch(struct guest *guest, struct pollset *set)
{
	jail_poll(&guest->monitor.jail, set);
	/* A restored guest resets all its vsock connections, so callers wait until it is ready. */
	if (!guest->config.is_restored || guest_is_ready(guest))
		vsock_watch(&guest->vsock, set);
	agent_setup_watch(&guest->setup, set);
	agent_watch(&guest->agent, set);
	pollset_add_deadline(set, guest->boot_deadline_ns);
	pollset_add_deadline(set, MIN(guest->stop_deadline_ns, guest->quiet_deadline_ns));
	pollset_add_deadline(set, MIN(guest->drain_deadline_ns, guest->session_deadline_ns));
}

/* What cloud-init has failed to do must not lock the owner out of a sandbox that exists. */
static void end_boot(struct guest *guest)
{
	const struct error *complaint = &guest->agent.boot_complaint;
	struct error why;

	guest->boot_deadline_ns = CLOCK_NEVER;
	note_time(guest, "guest booted");
	error_set(&why, 0, WIRE_GROW_FAILURE "%s", guest->agent.console.grow_failure.text);
	if (guest->agent.console.grow_failure.text[0])
		warn(guest, &why);
	error_set(&why, 0,
		  "its programs ran before it had its own random numbers and ids, since the "
		  "snapshot's agent is from an older vmm; make the snapshot again from a sandbox "
		  "that has been started since");
	if (guest->config.is_clone && !guest->agent.cloning.is_supported)
		warn(guest, &why);
	if (complaint->text[0] && guest->record->is_persistent)
		warn(guest, complaint);
	else if (complaint->text[0])
		guest_fail_after_flush(guest, VMM_ERROR_GUEST, complaint->text, true);
}

/* The cache is filled only after the boot, which it would otherwise slow. */
static void leave_cache(struct guest *guest)
{
	if (!guest->is_resumed)
		kernel_cache_fill(&guest->cache, guest->record->config.kernel, &guest->config);
	fd_close(&guest->cache.directory);
}

/* The console of a guest with no agent waits for its reader, however long that takes. */
static void await_last_output(struct guest *guest)
{
	if (guest->agent.console.is_drained && !guest->agent.is_connected)
		guest_explain_stop(guest);
	else if (clock_now_ns() >= guest->session_deadline_ns)
		session_time_out(&guest->agent.tasks->session);
	else if (guest->has_agent && guest->session_deadline_ns == CLOCK_NEVER)
		guest->session_deadline_ns = clock_after_ms(SESSION_TIMEOUT_MS);
}

void guest_pump(struct guest *guest)
{
	struct error err;

	if (agent_check(&guest->agent, &err) < 0)
		guest_fail_after_flush(guest, VMM_ERROR_GUEST, err.text, false);
	if (guest_is_ready(guest) && guest->boot_deadline_ns != CLOCK_NEVER)
		end_boot(guest);
	receive_from_monitor(guest);
	agent_setup_pump(&guest->setup);
	if (guest->cache.directory >= 0 && guest_is_ready(guest))
		leave_cache(guest);
	vsock_pump(&guest->vsock);

	if (guest->stopped && !guest->monitor.jail.is_running)
		await_last_output(guest);
	uint64_t now_ns = clock_now_ns();
	if (now_ns >= guest->boot_deadline_ns && guest->config.is_restored)
		guest_fail_at_once(
			guest,
			"the guest was restored, and did not answer in time; see `--boot-timeout`",
			true);
	if (now_ns >= guest->boot_deadline_ns)
		guest_fail_after_flush(
			guest, VMM_ERROR_GUEST,
			guest->agent.reached
				? "the guest's init did not finish booting in time; see "
				  "`--boot-timeout`"
				: "the guest did not boot in time; see `--boot-timeout`, "
				  "and `--append` loglevel=7 for more of its console",
			true);
	guest_enforce_shutdown(guest);
}

void guest_plug(struct guest *guest, int frames)
{
	if (guest->started_ns)
		monitor_send(&guest->monitor, (struct monitor_request){ .kind = MONITOR_PLUG },
			     frames);
	else
		guest->config.fds[MONITOR_FD_FRAMES] = frames;
}

void guest_apply_rates(struct guest *guest)
{
	monitor_send(&guest->monitor,
		     (struct monitor_request){ .kind = MONITOR_SET_RATES,
					       .rates = plan_rates(&guest->record->config) },
		     -1);
}

void guest_measure(struct guest *guest, struct vmm_stats *stats)
{
	struct traffic traffic = guest_read_traffic(guest);

	*stats = (struct vmm_stats){
		.uptime_ms = (clock_now_ns() - guest->started_ns) / NS_PER_MS,
		.disk_read_bytes = traffic.disk_read_bytes,
		.disk_written_bytes = traffic.disk_written_bytes,
		.net_received_bytes = traffic.net_received_bytes,
		.net_sent_bytes = traffic.net_sent_bytes,
		.tasks = tasks_count_unfinished(guest->agent.tasks),
		.oom_kills = guest->agent.tasks->counters.oom_kills,
		.refused_forks = guest->agent.tasks->counters.refused_forks,
	};
	monitor_measure(&guest->monitor, &stats->cpu_ms, &stats->memory_bytes);
}

void guest_end_monitor(struct guest *guest)
{
	struct error ignored;

	monitor_end(&guest->monitor, &ignored);
	close_monitors_files(guest);
}

void guest_free(struct guest *guest)
{
	guest_end_monitor(guest);
	/* A kernel that fails before it asks for its setup has seen nothing of this sandbox. */
	if (guest->is_resumed && guest->end == GUEST_FAILED &&
	    agent_setup_is_waiting(&guest->setup))
		kernel_cache_discard(&guest->cache);
	fd_close(&guest->cache.directory);
	agent_setup_close(&guest->setup);
	disks_release(&guest->config);
	fd_close(&guest->tap);
	FOR_EACH (fd, guest->config.fds)
		fd_close(fd);
	vsock_close(&guest->vsock);
	agent_end(&guest->agent, true);
	munmap(guest, sizeof(*guest));
}
