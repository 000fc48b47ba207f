/* Starts a jailed child and sends to it. jail_receive.c reads what comes back. */
#include "jail_parent.h"

#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "jail_private.h"
#include "message.h"
#include "program.h"

#define RETRY_MS 5

struct jail_queued {
	struct jail_queued *next;
	size_t size, fd_count;
	int fds[JAIL_MAX_SENT_FDS];
	char message[];
};

int jail_start(struct jail *jail, const struct jail_program *program, struct error *err)
{
	struct jail_process process;

	*jail = (struct jail){ .program = program, .listener = -1 };
	if (jail_spawn(program->file, &process, err) < 0)
		return -1;
	jail->pid = process.pid;
	jail->pidfd = process.pidfd;
	jail->control = process.control;
	jail->layers = process.layers;
	jail->is_running = true;
	return 0;
}

int jail_configure(struct jail *jail, bool is_strict, const void *config, size_t size,
		   const int *fds, size_t fd_count, struct error *err)
{
	const struct jail_setup setup = { jail->layers, .is_root = geteuid() == 0,
					  .is_strict = is_strict };

	if (message_send(jail->control, &setup, sizeof(setup), fds, fd_count) == 0 &&
	    (!size || send(jail->control, config, size, MSG_NOSIGNAL) >= 0))
		return 0;
	/* If the child has died already, jail_receive() finds out how. */
	return errno == EPIPE || errno == ECONNRESET
		       ? 0
		       : fail_errno(err, "cannot configure %s", jail->program->file);
}

static void close_all(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fd_close(&(int){ fds[i] });
}

/*
 * Returns false if the message must be tried again. Any other error means that the child has gone,
 * which its socket is about to show.
 */
static bool try_sending(const struct jail *jail, const void *message, size_t size, const int *fds,
			size_t fd_count)
{
	if (jail->is_running && message_send(jail->control, message, size, fds, fd_count) < 0 &&
	    (errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOMEM || errno == ENOBUFS))
		return false;
	close_all(fds, fd_count);
	return true;
}

static void flush(struct jail *jail)
{
	for (struct jail_queued *next; (next = jail->first); jail->queued--) {
		if (!try_sending(jail, next->message, next->size, next->fds, next->fd_count))
			return;
		jail->first = next->next;
		free(next);
	}
}

void jail_send(struct jail *jail, const void *message, size_t size, const int *fds, size_t fd_count)
{
	if (!jail->first && try_sending(jail, message, size, fds, fd_count))
		return;
	struct jail_queued *queued = jail->queued < JAIL_MAX_QUEUED && fd_count <= JAIL_MAX_SENT_FDS
					     ? malloc(sizeof(*queued) + size)
					     : NULL;
	if (!queued) {
		jail->has_overflowed = true;
		close_all(fds, fd_count);
		return;
	}
	*queued = (struct jail_queued){ .size = size, .fd_count = fd_count };
	for (size_t i = 0; i < fd_count; i++)
		queued->fds[i] = fds[i];
	memcpy(queued->message, message, size);
	*(jail->queued++ ? &jail->last->next : &jail->first) = queued;
	jail->last = queued;
}

void jail_poll(struct jail *jail, struct pollset *set)
{
	if (!jail->is_running)
		return;
	pollset_add(set, jail->control, POLLIN, &jail->has_message);
	pollset_add(set, jail->listener, POLLIN, &jail->has_call);
	flush(jail);
	/* No event says that there is memory, or room for descriptors in flight, so we retry. */
	if (jail->queued || jail->has_overflowed)
		pollset_add_deadline(set, clock_after_ms(RETRY_MS));
}

void jail_reap(struct jail *jail)
{
	pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0);
	jail->status = program_reap(&jail->pidfd);
	fd_close(&jail->listener);
	jail->is_running = false;
	flush(jail);
}
