/*
 * A job boots a new sandbox and copies in. A creation ends there. A run goes on to its command,
 * copies out, and removes the sandbox. If a job fails or its caller leaves, the sandbox goes too.
 */
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "disks.h"
#include "fd.h"
#include "message.h"
#include "parcel.h"
#include "program.h"
#include "report.h"
#include "sandbox.h"
#include "settings.h"
#include "status.h"

/* Cuts TEXT in two. A path on the host may have colons in it, as may one in the guest after "/". */
static int parse_copy(char *text, enum order_kind kind, struct vmm_copy *copy, struct error *err)
{
	char *colon = text ? strchr(text, ':') : NULL;

	if (colon && kind == ORDER_COPY_IN)
		colon = strstr(colon, ":/") ?: strrchr(text, ':');
	if (!colon || colon == text || !colon[1])
		return fail_as(err, VMM_ERROR_INVALID, "%s, and '%s' is not",
			       kind == ORDER_COPY_IN ? "--copy-in takes HOST:GUEST"
						     : "--copy-out takes GUEST:HOST",
			       text ?: "");
	*colon = '\0';
	*copy = (struct vmm_copy){ .source = text, .destination = colon + 1 };
	return 0;
}

/* Where a path leads now, whether or not its last part exists. To be freed. */
static char *resolve(const char *path)
{
	AUTO_FREE char *parent = strdup(path), *name = strdup(path);
	char *resolved = realpath(path, NULL), directory[PATH_MAX];

	if (!resolved && parent && name && realpath(dirname(parent), directory) &&
	    asprintf(&resolved, "%s/%s", directory[1] ? directory : "", basename(name)) < 0)
		return NULL;
	return resolved;
}

static int remember_places(struct job *job, struct error *err)
{
	size_t count = 0;

	FOR_EACH_TEXT (item, job->copy_out)
		count++;
	job->next_place = job->places = calloc(count + 1, sizeof(*job->places));
	for (size_t i = 0; job->places && i < count; i++)
		job->places[i] = resolve(strchr(job->copy_out[i], ':') + 1);
	return job->places ? 0 : fail(err, "out of memory");
}

/* One copy may leave a link on the way to the next, and nobody gets to look in between. */
static int check_place(const char *destination, const char *before, struct error *err)
{
	AUTO_FREE char *now = resolve(destination);

	if (now && before && strcmp(now, before) == 0)
		return 0;
	return fail_as(
		err, VMM_ERROR_GUEST,
		"nothing is copied to %s, which no longer leads where it did when the run began",
		destination);
}

/* A mistake in a path on the host should not cost a boot, let alone a whole run. */
static int check_copies(const char *const *list, enum order_kind kind, struct error *err)
{
	FOR_EACH_TEXT (item, list) {
		AUTO_FREE char *text = strdup(*item);
		struct parcel_place place = { .directory = -1 };
		struct vmm_copy copy;
		struct stat status;
		int result = parse_copy(text, kind, &copy, err);

		if (result == 0 && kind == ORDER_COPY_OUT)
			result = parcel_locate_safely(copy.source, copy.destination, &place, err);
		else if (result == 0 && lstat(copy.source, &status) < 0)
			result = fail_errno(err, "cannot read %s, for --copy-in", copy.source);
		fd_close(&place.directory);
		err->code = VMM_ERROR_INVALID;
		if (result < 0)
			return -1;
	}
	return 0;
}

static int boot(struct sandbox *sandbox, struct request *request, struct error *err)
{
	const struct record *record = &sandbox->record;
	struct job *job = &sandbox->job;

	if (request->command.arguments) {
		job->task = tasks_add(&sandbox->tasks, request, &record->command, err);
		if (!job->task)
			return -1;
		job->task->held = true;
		job->task->users++;
	}
	if (lifecycle_plan(sandbox, job->task || !sandbox->one_shot, err) < 0 ||
	    events_open(&sandbox->events, record, err) < 0 ||
	    events_record(&sandbox->events, EVENT_CREATE,
			  json_pack("{si ss sb so}", "format", EVENTS_FORMAT, "id", record->id,
				    "lasting", !sandbox->one_shot, "options",
				    events_describe(record)),
			  err) < 0 ||
	    (job->task && tasks_log(job->task, request, err) < 0))
		return -1;
	return lifecycle_boot(sandbox, request->fds + REQUEST_STDIO, err);
}

int job_begin(struct sandbox *sandbox, struct request *request, struct error *err)
{
	uint64_t timeout_ms = request->kind == ORDER_RUN ? request->command.timeout_ms : 0;
	struct job *job = &sandbox->job;

	clients_tell(sandbox, WAIT_JOB, REPORT_TIMING, clock_now_ns(), "supervisor started");
	sandbox->one_shot = request->kind == ORDER_RUN;
	job->request = request;
	job->deadline_ns = timeout_ms ? clock_after_ms(timeout_ms) : CLOCK_NEVER;
	job->copy_in = request->config.copy_in;
	job->copy_out = request->config.copy_out;
	if (settings_draft(request, &sandbox->record, err) < 0 ||
	    check_copies(job->copy_in, ORDER_COPY_IN, err) < 0 ||
	    check_copies(job->copy_out, ORDER_COPY_OUT, err) < 0 || remember_places(job, err) < 0 ||
	    lifecycle_claim(sandbox, err) < 0)
		return -1;
	report(HELPER_CLIENT_FD, REPORT_ACCEPTED, 0, "%s %s", sandbox->record.id,
	       sandbox->record.config.name);
	if (boot(sandbox, request, err) < 0)
		job_conclude(sandbox, outcome_of_error(err));
	return 0;
}

void job_conclude(struct sandbox *sandbox, struct outcome outcome)
{
	struct job *job = &sandbox->job;

	outcome_settle(&job->outcome, outcome);
	job->has_acted = true;
	if (job->task)
		task_orphan(job->task, &job->outcome);
	lifecycle_remove(
		sandbox, 0,
		outcome_of(REPORT_ERROR, VMM_ERROR_STATE,
			   sandbox->one_shot ? "the run ended" : "the creation was given up"));
}

void job_obey(struct sandbox *sandbox, const struct order *order)
{
	struct task *task = sandbox->job.task;

	if (order->kind == ORDER_KILL)
		job_conclude(sandbox, outcome_of(REPORT_EXIT, STATUS_SIGNAL_BASE + SIGKILL, ""));
	else if (order->kind == ORDER_RESIZE && task)
		task_resize(task, order->rows, order->columns);
	else if (order->kind == ORDER_SIGNAL && task && task->sent && !task->exited)
		task_signal(task, order->signal);
	else if (order->kind == ORDER_SIGNAL && task_signal_is_fatal(order->signal))
		job_conclude(sandbox,
			     outcome_of(REPORT_EXIT, STATUS_SIGNAL_BASE + order->signal, ""));
}

/* What a command has made before its time limit is still wanted, so then only it is killed. */
static uint64_t deadline_of(const struct job *job)
{
	return job->copy_out && job->task->sent ? CLOCK_NEVER : job->deadline_ns;
}

void job_watch(struct job *job, struct pollset *set)
{
	if (job->has_acted)
		pollset_add_deadline(set, 0);
	job->has_acted = false;
	pollset_add(set, job->copier.socket, POLLIN, &job->has_report);
	if (job->request && !job->outcome.known)
		pollset_add_deadline(set, deadline_of(job));
}

static bool has_more(const char *const *list)
{
	return list && *list;
}

/* A file that a failed command never made is no news, and must not hide its status. */
static void note_copy_failure(struct sandbox *sandbox, struct outcome failure)
{
	struct job *job = &sandbox->job;

	if (!job->task || !job->task->finished)
		job_conclude(sandbox, failure);
	else if (job->task->outcome.value || job->copy_failure.known)
		clients_tell(sandbox, WAIT_JOB, REPORT_WARNING, 0, failure.why.text);
	else
		job->copy_failure = failure;
}

static void start_copy(struct sandbox *sandbox, enum order_kind kind, const char *item)
{
	struct job *job = &sandbox->job;
	struct request request = { .kind = kind,
				   .config.name = sandbox->record.config.name,
				   .config.jail = sandbox->record.config.jail,
				   .id = sandbox->record.id };
	AUTO_FREE char *text = strdup(item);
	char program[PATH_MAX];
	struct error err;

	if (parse_copy(text, kind, &request.copy, &err) == 0 &&
	    (kind == ORDER_COPY_IN ||
	     check_place(request.copy.destination, *job->next_place++, &err) == 0) &&
	    program_find(HELPER_COPY, program, &err) == 0) {
		request.copy.limit_bytes = job->request->config.copy_limit_bytes;
		request.copy.timeout_ms = sandbox->one_shot ? job->request->command.timeout_ms : 0;
		if (helper_start(&job->copier, program, &request, NULL, &err) == 0)
			return;
	}
	helper_close(&job->copier);
	note_copy_failure(sandbox, outcome_of_error(&err));
}

static void hear_copier(struct sandbox *sandbox)
{
	static struct report report;
	struct job *job = &sandbox->job;

	job->has_report = false;
	if (message_receive(job->copier.socket, &report, sizeof(report), NULL, 0) <= 0)
		report = (struct report){ REPORT_ERROR, VMM_ERROR_INTERNAL, "a copy was killed" };
	if (report.kind == REPORT_WARNING)
		clients_tell(sandbox, WAIT_JOB, REPORT_WARNING, 0, report.text);
	if (!report_is_last(&report))
		return;
	helper_close(&job->copier);
	if (report.kind == REPORT_ERROR)
		note_copy_failure(sandbox,
				  outcome_of(REPORT_ERROR, (int)report.value, report.text));
}

static struct outcome result_of(const struct job *job)
{
	if (job->copy_failure.known)
		return job->copy_failure;
	return job->task ? job->task->outcome : outcome_of(REPORT_EXIT, 0, "");
}

static void finish_creation(struct sandbox *sandbox)
{
	struct error err;

	if (lifecycle_commit(sandbox, &err) < 0) {
		job_conclude(sandbox, outcome_of_error(&err));
		return;
	}
	sandbox->job.outcome = result_of(&sandbox->job);
	sandbox->job.request = NULL;
}

static void finish_run(struct sandbox *sandbox)
{
	clients_tell(sandbox, WAIT_JOB, REPORT_TIMING, clock_now_ns(), "command finished");
	/* Unless the guest may still hold something that is wanted, it is simply switched off. */
	sandbox->job.awaits_shutdown =
		disks_are_kept(&sandbox->guest->config) || sandbox->record.config.vsock;
	if (sandbox->job.awaits_shutdown)
		lifecycle_stop(sandbox, 0, "the run ended");
	else
		job_conclude(sandbox, result_of(&sandbox->job));
}

static void take_next_step(struct sandbox *sandbox)
{
	struct job *job = &sandbox->job;
	struct task *task = job->task; /* a creation has none */

	if (task && !task->held && !task->finished)
		return;
	job->has_acted = true;
	if (has_more(job->copy_in))
		start_copy(sandbox, ORDER_COPY_IN, *job->copy_in++);
	else if (!task)
		finish_creation(sandbox);
	else if (!task->finished)
		task->held = false;
	else if (has_more(job->copy_out))
		start_copy(sandbox, ORDER_COPY_OUT, *job->copy_out++);
	else
		finish_run(sandbox);
}

/* The guest has ended, and the command's output has been delivered. */
static struct outcome explain_end(const struct sandbox *sandbox)
{
	const struct job *job = &sandbox->job;
	bool orderly = sandbox->end == GUEST_POWERED_OFF || sandbox->end == GUEST_REBOOTED;
	bool was_all = sandbox->one_shot && !has_more(job->copy_out) && job->copier.socket < 0;

	if (job->task && job->task->outcome.kind != REPORT_EXIT)
		return job->task->outcome;
	if (was_all && (orderly || (job->task && !job->awaits_shutdown)))
		return result_of(job);
	return sandbox->ending;
}

void job_pump(struct sandbox *sandbox)
{
	struct job *job = &sandbox->job;
	struct guest *guest = sandbox->guest;

	if (!job->request || job->outcome.known)
		return;
	if (clock_now_ns() >= deadline_of(job)) {
		job_conclude(sandbox, outcome_of(REPORT_TIMEOUT, STATUS_TIMEOUT,
						 "the time limit has passed"));
		return;
	}
	if (!guest) {
		if (!job->task || job->task->finished)
			job_conclude(sandbox, explain_end(sandbox));
		return;
	}
	if (job->has_report)
		hear_copier(sandbox);
	if (!guest->has_agent && console_lost_its_reader(&guest->console))
		job_conclude(sandbox, outcome_of(REPORT_EXIT, STATUS_SIGNAL_BASE + SIGPIPE, ""));
	if (sandbox->goal == GOAL_RUN && guest->agent.reached && job->copier.socket < 0)
		take_next_step(sandbox);
}
