#include "unpacker.h"

#include <string.h>

#include "broker.h"
#include "fd.h"
#include "inodes.h"
#include "jail_parent.h"
#include "vmm.h"

int unpacker_exclude(struct unpacker_order *order, const char *const *patterns, struct error *err)
{
	size_t used = 0;

	FOR_EACH_TEXT (pattern, patterns) {
		size_t size = strlen(*pattern) + 1;

		if (!range_fits(used, size, sizeof(order->exclude)) ||
		    ++order->exclude_count == sizeof(order->exclude) / 2)
			return fail(err, "the patterns of `--exclude` pass %zu bytes",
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

static void answer(struct jail *jail, int result)
{
	jail_send(jail, &(int){ result < 0 ? errno : 0 }, sizeof(int), NULL, 0);
}

static void serve(struct jail *jail, struct delivery *delivery, struct unpacker_report *report)
{
	enum unpacker_verdict verdict = report->verdict;
	int directory = delivery->staging.fd;
	struct stat file;

	if (verdict == UNPACKER_REMOVE) {
		answer(jail, broker_remove(directory, report->path));
	} else if (verdict == UNPACKER_LINK) {
		answer(jail, broker_link(directory, report->target, report->path));
	} else if (verdict == UNPACKER_SHA1_INDEX || verdict == UNPACKER_SHA256_INDEX) {
		answer(jail,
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

/* Returns JAIL_MESSAGE with the last report, or else the event that came instead. */
static enum jail_event follow(struct jail *jail, const struct unpacker_job *job,
			      struct unpacker_report *report, struct error *err)
{
	for (;;) {
		enum jail_event event = jail_wait(jail, job->deadline_ns, job->cancel, report, err);

		if (event == JAIL_NOTHING)
			error_set(err, 0, "the copy was given up");
		if (event <= JAIL_NOTHING)
			return event;
		if (event != JAIL_MESSAGE)
			continue;
		terminate_strings(report);
		if (report->verdict >= UNPACKER_DONE)
			return event;
		serve(jail, job->delivery, report);
	}
}

void unpacker_run(struct unpacker_order *order, const struct unpacker_job *job,
		  struct unpacker_report *report)
{
	static const struct jail_program unpacker = { "vmm-unpack", "the unpacker",
						      .max_message_bytes = sizeof(*report) };
	const int fds[] = { job->stream, job->delivery->staging.fd };
	enum jail_event event = JAIL_FAILED;
	struct jail jail;
	struct error err;

	order->block_bytes = job->delivery->staging.block_bytes;
	if (jail_start(&jail, &unpacker, &err) == 0 &&
	    jail_configure(&jail, order->strict, order, sizeof(*order), fds, 2, &err) == 0)
		event = follow(&jail, job, report, &err);
	jail_end(&jail);
	if (event == JAIL_MESSAGE)
		return;
	*report = (struct unpacker_report){ .verdict = event == JAIL_VIOLATION ? UNPACKER_CAUGHT
									       : UNPACKER_FAILED,
					    .err = err };
	report->err.code = 0;
}
