/* Waits for a jailed child, in a program that has no event loop and no audit log. */
#include <syslog.h>

#include "clock.h"
#include "jail_parent.h"

void jail_log_refusal(const struct jail *jail, const struct error *refusal)
{
	syslog(LOG_USER | LOG_INFO, "%s was refused a harmless system call: %s",
	       jail->program->title, refusal->text);
}

enum jail_event jail_wait(struct jail *jail, uint64_t deadline_ns, int cancel, void *message,
			  struct error *err)
{
	static struct pollset set;

	for (bool is_cancelled; jail->is_running;) {
		pollset_clear(&set);
		jail_poll(jail, &set);
		pollset_add(&set, cancel, POLLIN, &is_cancelled);
		pollset_add_deadline(&set, deadline_ns);
		pollset_wait(&set);
		if (is_cancelled || clock_now_ns() >= deadline_ns)
			return JAIL_NOTHING;
		enum jail_event event = jail_receive(jail, message, err);
		if (event == JAIL_REFUSED)
			jail_log_refusal(jail, err);
		else if (event != JAIL_NOTHING)
			return event;
	}
	return jail_stop(jail, err);
}
