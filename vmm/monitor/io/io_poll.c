/* The engine for hosts without io_uring: plain system calls, so files are served one by one. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io_engine.h"
#include "pages.h"

struct poll_engine {
	struct io io;
	struct io_ops waiting;
	struct pollfd fds[IO_MAX_FDS]; /* indexed by descriptor, as several ops may share one */
};

static ssize_t perform(const struct io_op *op)
{
	switch (op->opcode) {
	case IO_READ:
		return preadv2(op->fd, op->iov, (int)op->iov_count, (off_t)op->offset, 0);
	case IO_WRITE:
		return pwritev2(op->fd, op->iov, (int)op->iov_count, (off_t)op->offset, 0);
	case IO_RECEIVE_NOW:
		return preadv2(op->fd, op->iov, 1, -1, 0);
	case IO_SYNC:
		return fdatasync(op->fd);
	case IO_FALLOCATE:
		return fallocate(op->fd, op->mode, (off_t)op->offset, (off_t)op->size);
	case IO_WAIT_READABLE:
		break;
	}
	errno = EAGAIN;
	return op->blocked ? 0 : -1;
}

/* Tries every operation in OPS that may be ready. Returns whether any has finished. */
static bool attempt(struct poll_engine *engine, struct io_ops *ops)
{
	struct io_op *next = STAILQ_FIRST(ops);
	bool finished = false;

	STAILQ_INIT(ops);
	while (next) {
		struct io_op *op = next;
		int result = -EAGAIN;

		next = STAILQ_NEXT(op, link);
		if (!op->blocked ||
		    engine->fds[op->fd].revents & (io_awaited_event(op) | POLLERR | POLLHUP)) {
			ssize_t count = TEMP_FAILURE_RETRY(perform(op));

			result = count < 0 ? -errno : (int)count;
		}
		if (io_must_wait(op, result)) {
			op->blocked = true;
			STAILQ_INSERT_TAIL(&engine->waiting, op, link);
		} else {
			finished = true;
			io_complete(op, result);
		}
	}
	return finished;
}

static int poll_turn(struct io *io, bool wait, struct error *err)
{
	struct poll_engine *engine = CONTAINER_OF(io, struct poll_engine, io);
	const struct timespec at_once = { 0 };
	struct io_op *op;
	int count = 0;

	if (attempt(engine, &io->submitted))
		wait = false;
	for (op = STAILQ_FIRST(&engine->waiting); op; op = STAILQ_NEXT(op, link)) {
		if (op->fd >= IO_MAX_FDS)
			return fail(err, "descriptor %d is past the event loop's limit", op->fd);
		while (count <= op->fd)
			engine->fds[count++] = (struct pollfd){ .fd = -1 };
		engine->fds[op->fd].fd = op->fd;
		engine->fds[op->fd].events =
			(short)(engine->fds[op->fd].events | io_awaited_event(op));
	}
	if (ppoll(engine->fds, (nfds_t)count, wait ? NULL : &at_once, NULL) < 0 && errno != EINTR)
		return fail_errno(err, "ppoll");
	attempt(engine, &engine->waiting);
	return 0;
}

struct io *io_open_poll(struct error *err)
{
	struct poll_engine *engine = pages_reserve(sizeof(*engine), err);

	if (!engine)
		return NULL;
	io_init(&engine->io, poll_turn);
	STAILQ_INIT(&engine->waiting);
	return &engine->io;
}
