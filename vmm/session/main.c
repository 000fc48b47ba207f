/*
 * vmm-session: the only program on the host that reads a guest's agent, its console or its saved
 * task state. It runs in a jail, with only the descriptors that its supervisor sends it.
 */
#include <malloc.h>

#include "jail_child.h"
#include "session_loop.h"

/* A task has its stdio, a pipe for signals and one for input. An attachment has its stdio. */
#define MAX_FDS (7 * WIRE_MAX_TASKS + 3 * SESSION_MAX_ATTACHMENTS + 32)
/* This much address space holds every window and backlog, and a saved state. */
#define MAX_MEMORY_BYTES (3 * GIB)

extern const struct jail_filter session_filter;

int main(void)
{
	static const struct jail_limits limits = { .fds = MAX_FDS,
						   .threads = 1,
						   .file_bytes = GIB,
						   .root = -1,
						   .memory_bytes = MAX_MEMORY_BYTES };
	static struct session_loop loop;
	static struct pollset set;
	struct session_request request;
	struct error err;

	jail_begin(&request, 0, NULL, 0);
	/* This also sets up malloc(), whose first use calls getrandom(). The filter forbids it. */
	mallopt(M_TOP_PAD, 0);
	if (session_loop_open(&loop, &err) < 0 || jail_enter(&limits, &err) < 0 ||
	    jail_seal(&session_filter, &err) < 0)
		jail_fail(&err);
	for (;;) {
		int fds[SESSION_MAX_FDS];
		bool has_request;

		pollset_clear(&set);
		pollset_add(&set, JAIL_CONTROL_FD, POLLIN, &has_request);
		session_loop_watch(&loop, &set);
		pollset_wait(&set);
		if (has_request && !jail_read(&request, sizeof(request), fds, ARRAY_LEN(fds)))
			return EXIT_SUCCESS;
		if (has_request && session_loop_handle(&loop, &request, fds, &err) < 0)
			jail_fail(&err);
		session_loop_pump(&loop);
	}
}
