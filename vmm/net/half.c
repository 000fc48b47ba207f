#include "half.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "fd.h"
#include "message.h"
#include "text.h"

#define AUTHORITY_BYTES (4 * KIB) /* the one file that is written: a new key and certificate */

int half_begin(struct gateway_start *start, int *fd, struct error *err)
{
	const struct jail_limits limits = { .fds = 2 * GATEWAY_MAX_FLOWS + 16,
					    .threads = 1,
					    .file_bytes = AUTHORITY_BYTES,
					    .root = -1 };

	if (message_receive(JAIL_CONTROL_FD, start, sizeof(*start), fd, 1) != sizeof(*start))
		return fail(err, "only a supervisor starts this program");
	signal(SIGPIPE, SIG_IGN);
	/* Buffers come and go with each flow, which should cost no system call. */
	mallopt(M_MMAP_THRESHOLD, MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	setrlimit(RLIMIT_AS,
		  &(struct rlimit){ GATEWAY_MAX_MEMORY_BYTES, GATEWAY_MAX_MEMORY_BYTES });
	return jail_enter(&start->ticket, &limits, err);
}

int half_seal(struct gateway_start *start, const struct jail_filter *filter, struct error *err)
{
	const struct gateway_message jailed = { .kind = GATEWAY_JAILED };
	AUTO_CLOSE int listener = -1;

	if (jail_seal(&start->ticket, filter, &listener, err) < 0 ||
	    (start->strict && jail_require_all(&start->ticket, err) < 0))
		return -1;
	return message_send(JAIL_CONTROL_FD, &jailed, sizeof(jailed), &listener, 1) < 0
		       ? fail_errno(err, "cannot report")
		       : 0;
}

bool half_hear(struct gateway_message *message, int fds[2])
{
	return message_receive(JAIL_CONTROL_FD, message, sizeof(*message), fds, 2) ==
	       sizeof(*message);
}

void half_tell(const struct gateway_message *message)
{
	message_send(JAIL_CONTROL_FD, message, sizeof(*message), NULL, 0);
}

int half_give_up(const struct error *err)
{
	struct gateway_message failed = { .kind = GATEWAY_FAILED };

	text_append(failed.text, sizeof(failed.text), "%s", err->text);
	if (message_send(JAIL_CONTROL_FD, &failed, sizeof(failed), NULL, 0) < 0)
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, err->text);
	return EXIT_FAILURE;
}
