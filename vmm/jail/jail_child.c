#include "jail_child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fd.h"
#include "jail_private.h"
#include "message.h"

static struct jail_setup setup;

void jail_begin(void *config, size_t size, int *fds, size_t fd_count)
{
	if (!jail_read(&setup, sizeof(setup), fds, fd_count) ||
	    (size && !jail_read(config, size, NULL, 0))) {
		fprintf(stderr, "%s: only vmm starts this program\n",
			program_invocation_short_name);
		_exit(EXIT_FAILURE);
	}
	/* Before 6.14, Linux names a program after the descriptor that it is started by. */
	prctl(PR_SET_NAME, program_invocation_short_name);
	setup.has_inherited_filter = prctl(PR_GET_SECCOMP) > 0;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int jail_enter(const struct jail_limits *limits, struct error *err)
{
	return jail_isolate(&setup, limits, err);
}

int jail_seal(const struct jail_filter *filter, struct error *err)
{
	AUTO_CLOSE int listener = -1;
	char missing[160];

	if (jail_load_filter(&setup, filter, &listener, err) < 0)
		return -1;
	jail_describe(JAIL_ALL_LAYERS & ~setup.layers, missing, sizeof(missing));
	if (setup.is_strict && missing[0])
		return fail(err, "`--jail strict`: this host does not give the jail its %s",
			    missing);
	const struct jail_notice sealed = { JAIL_NOTICE_MARK, JAIL_NOTICE_SEALED,
					    .layers = setup.layers };
	return message_send(JAIL_CONTROL_FD, &sealed, sizeof(sealed), &listener, 1) < 0
		       ? fail_errno(err, "cannot report that the jail is sealed")
		       : 0;
}

bool jail_read(void *message, size_t size, int *fds, size_t fd_count)
{
	return message_receive(JAIL_CONTROL_FD, message, size, fds, fd_count) == (ssize_t)size;
}

void jail_write(const void *message, size_t size)
{
	if (message_send(JAIL_CONTROL_FD, message, size, NULL, 0) < 0)
		_exit(EXIT_FAILURE);
}

void jail_fail(const struct error *err)
{
	const struct jail_notice failed = { JAIL_NOTICE_MARK, JAIL_NOTICE_FAILED, .err = *err };

	jail_write(&failed, sizeof(failed));
	_exit(EXIT_FAILURE);
}
