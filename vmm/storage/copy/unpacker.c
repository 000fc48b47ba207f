#include "unpacker.h"

#include <string.h>
#include <sys/socket.h>

#include "broker.h"
#include "fd.h"
#include "inodes.h"
#include "message.h"
#include "program.h"
#include "vmm.h"

int unpacker_exclude(struct unpacker_order *order, const char *const *patterns, struct error *err)
{
	size_t used = 0;

	FOR_EACH_TEXT (pattern, patterns) {
		size_t size = strlen(*pattern) + 1;

		if (!range_fits(used, size, sizeof(order->exclude)) ||
		    ++order->exclude_count == sizeof(order->exclude) / 2)
			return fail(err, "the patterns of --exclude pass %zu bytes",
				    sizeof(order->exclude));
		memcpy(order->exclude + used, *pattern, size);
		used += size;
	}
	return 0;
}

/* Its reports are no more to be trusted than the bytes that it has read. */
static void terminate_strings(struct unpacker_report *report)
{
	report->err.code = 0;
	report->err.text[sizeof(report->err.text) - 1] = '\0';
	report->tally.first_left_out[sizeof(report->tally.first_left_out) - 1] = '\0';
	report->path[sizeof(report->path) - 1] = report->target[sizeof(report->target) - 1] = '\0';
}

static void answer(int control, int result)
{
	send(control, &(int){ result < 0 ? errno : 0 }, sizeof(int), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void serve(int control, struct delivery *delivery, struct unpacker_report *report)
{
	enum unpacker_verdict verdict = report->verdict;
	int directory = delivery->staging.fd;
	struct stat file;

	if (verdict == UNPACKER_REMOVE) {
		answer(control, broker_remove(directory, report->path));
	} else if (verdict == UNPACKER_LINK) {
		answer(control, broker_link(directory, report->target, report->path));
	} else if (verdict == UNPACKER_SHA1_INDEX || verdict == UNPACKER_SHA256_INDEX) {
		answer(control,
		       broker_stat(directory, report->path, &file) == 0 &&
				       inodes_add(
					       &delivery->indexes[verdict == UNPACKER_SHA256_INDEX],
					       &file, "", 0)
			       ? 0
			       : -1);
	} else {
		bool is_too_large = verdict == UNPACKER_ENTRY_TOO_LARGE;

		report->err.code = is_too_large ? VMM_ERROR_GUEST : VMM_ERROR_HOST;
		delivery->omissions.is_over_limit |= is_too_large;
		omissions_fail(&delivery->omissions, &report->err);
	}
}

static int follow(struct jail_watch *watch, const struct unpacker_job *job,
		  struct unpacker_report *report, struct error *err)
{
	for (bool is_first = true;; is_first = false) {
		ssize_t size = jail_await(watch, job->deadline_ns, report, sizeof(*report), err);

		if (size <= 0)
			return size < 0 ? -1 : fail(err, "the copy was given up");
		if (size != sizeof(*report) || (report->verdict == UNPACKER_JAILED && !is_first))
			return fail(err, "the unpacker has died");
		terminate_strings(report);
		if (report->verdict >= UNPACKER_DONE)
			return 0;
		if (report->verdict != UNPACKER_JAILED)
			serve(watch->control, job->delivery, report);
	}
}

static int run(struct unpacker_order *order, const struct unpacker_job *job,
	       struct unpacker_report *report, struct error *err)
{
	const int fds[] = { job->stream, job->delivery->staging.fd };
	struct jail_process process;
	char program[PATH_MAX];

	if (program_find("vmm-unpack", program, err) < 0 ||
	    jail_spawn(program, &process, &order->ticket, err) < 0)
		return -1;
	struct jail_watch watch = { "the unpacker", process.control, job->cancel, .listener = -1 };
	int result = message_send(process.control, order, sizeof(*order), fds, 2) < 0
			     ? fail_errno(err, "cannot start %s", program)
			     : follow(&watch, job, report, err);
	jail_end(&process);
	fd_close(&watch.listener);
	return result;
}

void unpacker_run(struct unpacker_order *order, const struct unpacker_job *job,
		  struct unpacker_report *report)
{
	struct error err;

	order->block_bytes = job->delivery->staging.block_bytes;
	if (run(order, job, report, &err) == 0)
		return;
	*report = (struct unpacker_report){ .verdict = err.code == JAIL_VIOLATION ? UNPACKER_CAUGHT
										  : UNPACKER_FAILED,
					    .err = err };
	report->err.code = 0;
}
