/* The supervisor's end of saving_protocol.h. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "disks.h"
#include "fd.h"
#include "ledger.h"
#include "message.h"
#include "program.h"
#include "report.h"
#include "sandbox.h"
#include "saving_protocol.h"

#define STREAM_BUFFER_BYTES (1024 * 1024)
#define PAUSE_PATIENCE_MS 600000 /* a slow disk may have much to sync */
#define LEAST_RUN_MS 2		 /* a guest that is slowed runs for this long at a time, or more */
#define LEAST_PERIOD_MS 30

static const char *name_of(const struct sandbox *sandbox)
{
	return sandbox->directory.name;
}

static void order_monitor(struct sandbox *sandbox, enum monitor_order_kind kind, uint32_t flags,
			  int fd)
{
	monitor_order(
		&sandbox->guest->monitor,
		(struct monitor_order){ kind, .ticket = sandbox->saving.ticket, .flags = flags },
		fd);
}

static bool writes_in_place(const struct vmm_config *config)
{
	const char *const *lists[] = { config->disks, config->volumes };

	FOR_EACH (list, lists)
		FOR_EACH_TEXT (item, *list)
			if (strcmp(strrchr(*item, ':') ?: "", ":ro") != 0)
				return true;
	return false;
}

static int check(const struct sandbox *sandbox, const struct saving *saving, struct error *err)
{
	const struct vmm_config *config = &sandbox->record.config;

	if (!sandbox->record.lasting)
		return fail(err, "%s",
			    sandbox->one_shot ? "it is a run; use vmm create"
					      : "it is still being created");
	if (saving->kind != ORDER_SLEEP && writes_in_place(config))
		return fail(err, "it has a writable --disk or volume, which would not go along; "
				 "give those with :ro");
	if (saving->is_for_fork && config->tap)
		return fail(err, "it has a --tap, which only one sandbox can have");
	if (!saving->is_disk_only && disks_have_scratch(&sandbox->guest->config))
		return fail(
			err,
			"it reads an ext4 that was not shut down cleanly, through a layer that is "
			"thrown away; have a writer mount that once");
	return 0;
}

static int write_manifest(const struct sandbox *sandbox, bool is_incremental, struct error *err)
{
	const struct vmm_config *config = &sandbox->record.config;
	const struct monitor_config *machine = sandbox->guest ? &sandbox->guest->config : NULL;
	bool is_warm = !sandbox->saving.is_disk_only;
	char stamps[LAYOUT_MAX_DISKS][CHECKPOINT_STAMP_BYTES];
	const char *list[LAYOUT_MAX_DISKS + 1] = { 0 };
	struct checkpoint checkpoint = {
		.layout = LAYOUT_VERSION,
		.created_at_ms = clock_wall_ms(),
		.disk_only = !is_warm,
		.cpus = machine ? machine->boot.cpus : config->cpus,
		.memory_bytes =
			machine ? machine->boot.memory_bytes : align_up(config->memory_bytes, MIB),
		.disk_bytes = machine ? machine->disks[0].size : config->disk_bytes,
		.authority = is_warm && sandbox->network.terms ? sandbox->network.terms->authority
							       : NULL,
		.stamps = list,
		.record = sandbox->record,
	};
	AUTO_CLOSE int file = memfd_create("manifest", MFD_CLOEXEC);

	for (unsigned i = 0; machine && i < machine->boot.disks; i++) {
		checkpoint_stamp(machine->fds[MONITOR_FD_IMAGES + i], stamps[i]);
		list[i] = stamps[i];
	}
	if (machine)
		memcpy(&checkpoint.mac, machine->mac, sizeof(machine->mac));
	if (!is_incremental)
		checkpoint.record.memory = NULL;
	return checkpoint_write_manifest(&checkpoint, &(struct chunks){ .fd = file }, err) < 0
		       ? fail_within(err, "its manifest ")
		       : fd_take(&file);
}

static int start_helper(struct sandbox *sandbox, const struct request *asked, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;
	bool is_incremental =
		!saving->is_disk_only && saving->kind != ORDER_MIGRATE && guest->has_base;
	const struct request request = { saving->kind,
					 .config = { .tap = asked->config.tap,
						     .rootfs = asked->config.rootfs },
					 .tag = asked->tag };
	AUTO_CLOSE int manifest = write_manifest(sandbox, is_incremental, err);
	char program[PATH_MAX];
	int ends[2];

	if (manifest < 0 || program_find(HELPER_SNAPSHOT, program, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[0];
	saving->copies = ends[1];
	setsockopt(saving->copies, SOL_SOCKET, SO_SNDBUF, &(int){ STREAM_BUFFER_BYTES },
		   sizeof(int));
	saving->copy_flags = (is_incremental ? 0 : MONITOR_ALL) |
			     (saving->kind == ORDER_MIGRATE && !sandbox->record.config.read_only
				      ? MONITOR_WITH_ROOT
				      : 0);
	return helper_start(
		&saving->helper, program, &request,
		(int[REQUEST_FD_COUNT]){ sandbox->directory.fd, manifest, theirs, asked->fds[0] },
		err);
}

static void end_helper(struct saving *saving)
{
	if (saving->helper.pidfd >= 0)
		pidfd_send_signal(saving->helper.pidfd, SIGKILL, NULL, 0);
	helper_close(&saving->helper);
	fd_close(&saving->copies);
	saving->deadline_ns = CLOCK_NEVER;
}

static int explain(const struct sandbox *sandbox, struct error *err)
{
	const struct saving *saving = &sandbox->saving;

	if (saving->kind == ORDER_SLEEP)
		return fail_within(err, "cannot put the sandbox %s to sleep: ", name_of(sandbox));
	if (saving->kind == ORDER_MIGRATE)
		return fail_within(err, "cannot migrate the sandbox %s to %s: ", name_of(sandbox),
				   saving->name);
	return fail_within(err, "cannot %s the sandbox %s: ",
			   saving->is_for_fork ? "fork" : "make a snapshot of", name_of(sandbox));
}

int saving_begin(struct sandbox *sandbox, struct request *request, struct error *err)
{
	const struct request *asked = request ?: &(struct request){ ORDER_SLEEP, .fds = { -1 } };
	struct saving *saving = &sandbox->saving;

	*saving = (struct saving){ asked->kind,
				   asked->flags & VMM_SNAPSHOT_DISK_ONLY,
				   asked->flags & REQUEST_FOR_FORK,
				   .helper = HELPER_NONE,
				   .copies = -1,
				   .ticket = saving->ticket + 1,
				   .deadline_ns = CLOCK_NEVER };
	snprintf(saving->name, sizeof(saving->name), "%s", asked->source ?: "");
	if (check(sandbox, saving, err) < 0) {
		err->code = VMM_ERROR_STATE;
		return explain(sandbox, err);
	}
	if ((saving->kind != ORDER_MIGRATE ||
	     events_record(&sandbox->events, EVENT_MIGRATE,
			   json_pack("{so}", "destination", json_text(saving->name)), err) == 0) &&
	    start_helper(sandbox, asked, err) == 0)
		return 0;
	end_helper(saving);
	return explain(sandbox, err);
}

/* Steps */

static int order_copy(struct sandbox *sandbox, uint32_t flags, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	int stream = fcntl(saving->copies, F_DUPFD_CLOEXEC, 0);

	if (stream < 0)
		return fail_errno(err, "cannot give the monitor a socket");
	sandbox->guest->has_base = false;
	order_monitor(sandbox, MONITOR_COPY, saving->copy_flags | flags, stream);
	saving->copy_flags &= ~(uint32_t)MONITOR_ALL;
	return 0;
}

static void take_turn(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;
	uint64_t run_percent = 100 - saving->hold_percent;
	uint64_t period_ms = MAX(LEAST_PERIOD_MS, 100 * LEAST_RUN_MS / run_percent);

	saving->is_held = !saving->is_held;
	agent_excuse(&sandbox->guest->agent, true);
	order_monitor(sandbox, saving->is_held ? MONITOR_HOLD : MONITOR_RESUME, 0, -1);
	saving->deadline_ns = clock_after_ms(
		period_ms * (saving->is_held ? saving->hold_percent : run_percent) / 100);
}

static int let_helper_proceed(struct saving *saving, int fd, struct error *err)
{
	return message_send(saving->helper.socket, &(struct order){ .kind = ORDER_PROCEED },
			    sizeof(struct order), &fd, 1) < 0
		       ? fail_errno(err, "cannot reach " HELPER_SNAPSHOT)
		       : 0;
}

static void order_pause(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;

	saving->phase = SAVING_PAUSING;
	saving->paused_ns = clock_now_ns();
	saving->deadline_ns = clock_after_ms(PAUSE_PATIENCE_MS);
	if (!sandbox->guest)
		return;
	agent_excuse(&sandbox->guest->agent, true);
	order_monitor(sandbox, MONITOR_PAUSE, saving->kind == ORDER_MIGRATE ? 0 : MONITOR_FLUSH,
		      -1);
}

/* A disk that may be used without the guest's memory gets what that still holds for it. */
static int prepare_pause(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;

	if (guest && !sandbox->moved_to[0] &&
	    (saving->is_disk_only || saving->kind == ORDER_SLEEP)) {
		saving->phase = SAVING_SYNCING;
		saving->deadline_ns = clock_after_ms(guest_flush_ms(guest));
		agent_sync(&guest->agent);
		return 0;
	}
	/* Now, or the guest would wait for this to be synced. */
	if (saving->kind == ORDER_MIGRATE) {
		memcpy(sandbox->moved_to, saving->name, sizeof(sandbox->moved_to));
		if (lifecycle_save(sandbox, err) < 0)
			return -1;
	}
	order_pause(sandbox);
	return 0;
}

static int use_pause(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;

	saving->phase = SAVING_PAUSED;
	saving->deadline_ns = CLOCK_NEVER;
	if (guest && guest->pause.text[0])
		return fail(err, "cannot sync its disks: %s", guest->pause.text);
	if (saving->kind == ORDER_SNAPSHOT && !sandbox->record.config.read_only &&
	    freeze_top(sandbox, saving->frozen, err) < 0)
		return -1;
	memcpy(saving->frozen, sandbox->frozen, sizeof(saving->frozen));
	if (!guest || saving->is_disk_only)
		return let_helper_proceed(saving, -1, err);
	if (order_copy(sandbox, MONITOR_WITH_STATE, err) < 0)
		return -1;
	sandbox->tasks.saved_strain = guest->agent.strain;
	sandbox->slumber.demands = tasks_count_demands(&sandbox->tasks);
	AUTO_CLOSE int ledger = ledger_save(&sandbox->tasks, &sandbox->network.names, err);
	return ledger < 0 ? -1 : let_helper_proceed(saving, ledger, err);
}

static void resume(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;

	if (saving->phase == SAVING_RESUMED)
		return;
	saving->phase = SAVING_RESUMED;
	saving->pause_ns = clock_now_ns() - saving->paused_ns;
	if (!sandbox->guest)
		return;
	order_monitor(sandbox, MONITOR_RESUME, 0, -1);
	agent_excuse(&sandbox->guest->agent, false);
}

static int take_step(struct sandbox *sandbox, const struct report *report, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	switch ((enum saving_step)report->value) {
	case STEP_COPY:
		text_to_number(report->text, 99, &saving->hold_percent);
		if (saving->hold_percent && saving->deadline_ns == CLOCK_NEVER)
			take_turn(sandbox);
		return order_copy(sandbox, 0, err);
	case STEP_PAUSE:
		return prepare_pause(sandbox, err);
	case STEP_RESUME:
		resume(sandbox);
		break;
	case STEP_LET_GO:
		saving->phase = SAVING_LET_GO;
		saving->pause_ns = clock_now_ns() - saving->paused_ns;
		return let_helper_proceed(saving, -1, err);
	case STEP_DISK:
		snprintf(saving->frozen, sizeof(saving->frozen), "%.*s", CHAIN_TEXT_BYTES - 1,
			 report->text);
		break;
	case STEP_MEMORY:
		snprintf(saving->memory, sizeof(saving->memory), "%.*s", CHAIN_TEXT_BYTES - 1,
			 report->text);
		break;
	}
	return 0;
}

/* Ends */

static json_t *count_pause(const struct saving *saving)
{
	return json_count(saving->pause_ns / 1000);
}

/* A fork's children get the values of the secrets, which no file ever has. */
static int write_inheritance(const struct terms *terms, struct error *err)
{
	const struct vmm_config lent = { .host_environment = terms ? terms->variables : NULL };
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (fields_write(inheritance_fields, &lent, &text, &size, err) < 0)
		return -1;
	int file = fd_holding(text, size);
	explicit_bzero(text, size);
	return file < 0 ? fail_errno(err, "cannot make a file in memory") : file;
}

static int finish_snapshot(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	AUTO_CLOSE int inheritance =
		saving->is_for_fork ? write_inheritance(sandbox->network.terms, err) : -1;

	memcpy(sandbox->frozen, saving->frozen, sizeof(sandbox->frozen));
	lifecycle_save(sandbox, NULL);
	if ((saving->is_for_fork && inheritance < 0) ||
	    events_record(&sandbox->events, EVENT_SNAPSHOT,
			  json_pack("{so sb sb so}", "name", json_text(saving->name), "fork",
				    saving->is_for_fork, "disk_only", saving->is_disk_only,
				    "pause_us", count_pause(saving)),
			  err) < 0)
		return -1;
	lifecycle_sweep(sandbox);
	clients_conclude(sandbox, WAIT_SAVED, 0, inheritance, NULL);
	return 0;
}

static void finish_migration(struct sandbox *sandbox)
{
	const struct saving *saving = &sandbox->saving;
	struct error why;

	events_record(&sandbox->events, EVENT_MIGRATED,
		      json_pack("{so so sI}", "destination", json_text(saving->name), "pause_us",
				count_pause(saving), "held_percent",
				(json_int_t)saving->hold_percent),
		      NULL);
	FOR_EACH_IN (client, &sandbox->clients) {
		if (client->wait == WAIT_SAVED)
			client->wait = WAIT_REMOVED;
		else if (client->task && task_is_in_guest(client->task) && !client->task->is_copy)
			report(client->socket, REPORT_WARNING, 0,
			       "the command goes on; follow it there with: vmm attach %s %u",
			       name_of(sandbox), client->task->id);
	}
	error_set(&why, 0, "the sandbox moved to %s", saving->name);
	lifecycle_remove(sandbox, 0, outcome_of(REPORT_ERROR, VMM_ERROR_STATE, why.text));
}

static int finish(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	end_helper(saving);
	if (saving->memory[0]) {
		memcpy(sandbox->memory, saving->memory, sizeof(sandbox->memory));
		sandbox->guest->has_base = true;
	}
	if (saving->kind == ORDER_SNAPSHOT)
		return finish_snapshot(sandbox, err);
	if (saving->kind == ORDER_MIGRATE)
		finish_migration(sandbox);
	else if (sleep_begin(sandbox, err) < 0)
		return -1;
	clients_conclude(sandbox, WAIT_SAVED, 0, -1, NULL);
	return 0;
}

/* Returns whether the guest is left paused, since it may be running on another host. */
static bool give_up(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;

	end_helper(saving);
	explain(sandbox, err);
	if (saving->phase == SAVING_LET_GO)
		text_append(err->text, sizeof(err->text),
			    "; it may be running there, so it will not run here. If it is not, "
			    "use vmm "
			    "wake --force %s",
			    name_of(sandbox));
	else if (saving->kind == ORDER_MIGRATE)
		sandbox->moved_to[0] = '\0';
	if (!sandbox->moved_to[0])
		resume(sandbox);
	if (sandbox->guest && !sandbox->guest->has_base)
		sandbox->memory[0] = '\0';
	/* After any other failure, the stored record may name a layer that we do not. */
	if (lifecycle_save(sandbox, NULL) == 0 || errno == ENOSPC || errno == EDQUOT)
		lifecycle_sweep(sandbox);
	events_record(&sandbox->events, EVENT_SAVE_FAILED,
		      json_pack("{so}", "reason", json_text(err->text)), NULL);
	clients_conclude(sandbox, WAIT_SAVED, -1, -1, err);
	return sandbox->guest && sandbox->moved_to[0];
}

void saving_cancel(struct sandbox *sandbox, const char *why)
{
	struct error err;

	if (!saving_is_on(&sandbox->saving))
		return;
	(void)fail_as(&err, VMM_ERROR_STATE, "%s", why);
	if (give_up(sandbox, &err))
		guest_stop(sandbox->guest, 0, 0);
}

void saving_watch(struct saving *saving, struct pollset *set)
{
	pollset_add(set, saving->helper.socket, POLLIN, &saving->has_report);
	if (saving_is_on(saving))
		pollset_add_deadline(set, saving->deadline_ns);
}

static int hear_helper(struct sandbox *sandbox, struct error *err)
{
	static struct report report;

	sandbox->saving.has_report = false;
	if (message_receive(sandbox->saving.helper.socket, &report, sizeof(report), NULL, 0) <= 0)
		return fail_as(err, VMM_ERROR_INTERNAL, HELPER_SNAPSHOT " was killed");
	if (report.kind == REPORT_ERROR)
		return fail_as(err, (int)report.value, "%s", report.text);
	if (report.kind == REPORT_WARNING)
		clients_tell(sandbox, WAIT_SAVED, REPORT_WARNING, 0, report.text);
	if (report.kind == REPORT_STEP)
		return take_step(sandbox, &report, err);
	return report.kind == REPORT_EXIT ? finish(sandbox, err) : 0;
}

static int advance(struct sandbox *sandbox, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	const struct guest *guest = sandbox->guest;

	if (saving->kind != ORDER_SLEEP && saving->phase != SAVING_LET_GO &&
	    !clients_have(&sandbox->clients, WAIT_SAVED))
		return fail(err, "its caller has gone");
	if (saving->has_report && hear_helper(sandbox, err) < 0)
		return -1;
	if (!saving_is_on(saving))
		return 0;
	bool is_late = clock_now_ns() >= saving->deadline_ns;
	if (saving->phase == SAVING_AHEAD && is_late)
		take_turn(sandbox);
	if (saving->phase == SAVING_SYNCING && is_late)
		clients_tell(sandbox, WAIT_SAVED, REPORT_WARNING, 0,
			     "the guest did not write out its files in time, so its disks are as "
			     "after a crash");
	if (saving->phase == SAVING_SYNCING && (is_late || !guest->agent.awaits_sync))
		order_pause(sandbox);
	else if (saving->phase == SAVING_PAUSING && is_late)
		return fail_as(err, VMM_ERROR_GUEST, "the guest did not come to rest in time");
	if (saving->phase == SAVING_PAUSING && (!guest || guest->pause.ticket == saving->ticket))
		return use_pause(sandbox, err);
	return 0;
}

void saving_pump(struct sandbox *sandbox)
{
	struct saving *saving = &sandbox->saving;
	struct error err;

	if (!saving_is_on(saving) || advance(sandbox, &err) == 0 || !give_up(sandbox, &err))
		return;
	/* If it cannot be put to sleep, its disk at least is kept. */
	if (saving->kind == ORDER_SLEEP || saving_begin(sandbox, NULL, &err) < 0)
		guest_stop(sandbox->guest, 0, 0);
}
