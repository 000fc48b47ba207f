#include "unpacker.h"

#include "fd.h"
#include "message.h"
#include "program.h"

/* Its reports are no more to be trusted than the bytes that it has read. */
static int follow(struct jail_watch *watch, uint64_t deadline_ns, struct unpacker_report *report,
		  struct error *err)
{
	for (bool is_first = true;; is_first = false) {
		ssize_t size = jail_await(watch, deadline_ns, report, sizeof(*report), err);

		if (size <= 0)
			return size < 0 ? -1 : fail(err, "the copy was given up");
		if (size != sizeof(*report) || (report->verdict == UNPACKER_JAILED && !is_first))
			return fail(err, "the unpacker has died");
		if (report->verdict != UNPACKER_JAILED)
			return 0;
	}
}

static int run(struct unpacker_order *order, const int fds[2], int cancel, uint64_t deadline_ns,
	       struct unpacker_report *report, struct error *err)
{
	struct jail_process process;
	char program[PATH_MAX];

	if (program_find("vmm-unpack", program, err) < 0 ||
	    jail_spawn(program, &process, &order->ticket, err) < 0)
		return -1;
	struct jail_watch watch = { "the unpacker", process.control, cancel, .listener = -1 };
	int result = message_send(process.control, order, sizeof(*order), fds, 2) < 0
			     ? fail_errno(err, "cannot start %s", program)
			     : follow(&watch, deadline_ns, report, err);
	jail_end(&process);
	fd_close(&watch.listener);
	return result;
}

void unpacker_run(struct unpacker_order *order, int stream, int directory, int cancel,
		  uint64_t deadline_ns, struct unpacker_report *report)
{
	struct error err;

	if (run(order, (const int[]){ stream, directory }, cancel, deadline_ns, report, &err) < 0)
		*report = (struct unpacker_report){ .verdict = err.code == JAIL_VIOLATION
								       ? UNPACKER_CAUGHT
								       : UNPACKER_FAILED,
						    .err = err };
	report->err.code = 0;
	report->err.text[sizeof(report->err.text) - 1] = '\0';
	report->tally.first_left_out[sizeof(report->tally.first_left_out) - 1] = '\0';
}
