#include "unpacker.h"

#include "clock.h"
#include "fd.h"
#include "message.h"
#include "pollset.h"
#include "program.h"

/* Its reports are no more to be trusted than the bytes that it has read. */
static int follow(int control, int cancel, uint64_t deadline_ns, struct unpacker_report *report,
		  struct error *err)
{
	static struct pollset set;
	bool has_report, has_violation, is_cancelled, is_first = true;
	AUTO_CLOSE int listener = -1;
	char call[160];

	for (;;) {
		pollset_clear(&set);
		pollset_add(&set, control, POLLIN, &has_report);
		pollset_add(&set, listener, POLLIN, &has_violation);
		pollset_add(&set, cancel, POLLIN, &is_cancelled);
		pollset_add_deadline(&set, deadline_ns);
		pollset_wait(&set);
		if (has_violation && jail_read_violation(listener, call, sizeof(call))) {
			*report = (struct unpacker_report){ .verdict = UNPACKER_CAUGHT };
			error_set(&report->err, 0, "the unpacker made a forbidden system call: %s",
				  call);
			return 0;
		}
		if (has_violation)
			fd_close(&listener);
		if (is_cancelled || clock_now_ns() >= deadline_ns)
			return fail(err, "the copy was given up");
		if (!has_report)
			continue;
		if (message_receive(control, report, sizeof(*report), &listener, is_first) !=
			    sizeof(*report) ||
		    (report->verdict == UNPACKER_JAILED && !is_first))
			return fail(err, "the unpacker has died");
		if (report->verdict != UNPACKER_JAILED)
			return 0;
		is_first = false;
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
	int result = message_send(process.control, order, sizeof(*order), fds, 2) < 0
			     ? fail_errno(err, "cannot start %s", program)
			     : follow(process.control, cancel, deadline_ns, report, err);
	jail_end(&process);
	return result;
}

void unpacker_run(struct unpacker_order *order, int stream, int directory, int cancel,
		  uint64_t deadline_ns, struct unpacker_report *report)
{
	struct error err;

	if (run(order, (const int[]){ stream, directory }, cancel, deadline_ns, report, &err) < 0)
		*report = (struct unpacker_report){ .verdict = UNPACKER_FAILED, .err = err };
	report->err.code = 0;
	report->err.text[sizeof(report->err.text) - 1] = '\0';
	report->tally.first_left_out[sizeof(report->tally.first_left_out) - 1] = '\0';
}
