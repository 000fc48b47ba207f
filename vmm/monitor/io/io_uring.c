/*
 * The io_uring engine.
 *
 * seccomp cannot see what a ring does. So the ring is created disabled, and is permanently
 * restricted to operations on descriptors that the process already holds.
 */
#include <liburing.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "io_engine.h"
#include "pages.h"

/*
 * These make a ring of two pages. Kernels such as 6.14 charge all of one user's rings to
 * RLIMIT_MEMLOCK, whose default of 8 MiB then allows 1,024 of them.
 */
#define SUBMISSION_ENTRIES 64
#define COMPLETION_ENTRIES 128 /* the kernel queues any that do not fit */

struct uring_engine {
	struct io io;
	struct io_uring ring;
};

const struct io_uring_permit io_uring_permits[] = {
	{ "READV", IORING_OP_READV },
	{ "WRITEV", IORING_OP_WRITEV },
	{ "RECV", IORING_OP_RECV },
	{ "FSYNC", IORING_OP_FSYNC },
	{ "FALLOCATE", IORING_OP_FALLOCATE },
	{ "POLL_ADD", IORING_OP_POLL_ADD },
	{ NULL, 0 },
};

static void prepare(struct io_uring_sqe *sqe, struct io_op *op)
{
	switch (op->blocked ? IO_WAIT_READABLE : op->opcode) {
	case IO_READ:
		io_uring_prep_readv(sqe, op->fd, op->iov, op->iov_count, op->offset);
		break;
	case IO_WRITE:
		io_uring_prep_writev(sqe, op->fd, op->iov, op->iov_count, op->offset);
		break;
	case IO_RECEIVE_NOW:
		io_uring_prep_recv(sqe, op->fd, op->iov->iov_base, op->iov->iov_len, MSG_DONTWAIT);
		break;
	case IO_SYNC:
		io_uring_prep_fsync(sqe, op->fd, IORING_FSYNC_DATASYNC);
		break;
	case IO_FALLOCATE:
		/* The range is set by hand, since its type differs between versions of liburing. */
		io_uring_prep_fallocate(sqe, op->fd, op->mode, 0, 0);
		sqe->off = op->offset;
		sqe->addr = op->size;
		break;
	case IO_WAIT_READABLE:
		io_uring_prep_poll_add(sqe, op->fd, (unsigned)io_awaited_event(op));
		break;
	}
	io_uring_sqe_set_data(sqe, op);
}

/* Some kernels wait for a non-blocking descriptor themselves; others hand back EAGAIN. */
static void finish(struct io *io, struct io_op *op, int result)
{
	if (op->blocked ? result < 0 : !io_must_wait(op, result)) {
		io_complete(op, result);
		return;
	}
	op->blocked = !op->blocked;
	STAILQ_INSERT_TAIL(&io->submitted, op, link);
}

static int uring_turn(struct io *io, bool wait, struct error *err)
{
	struct io_uring *ring = &CONTAINER_OF(io, struct uring_engine, io)->ring;
	struct io_uring_sqe *sqe;
	struct io_uring_cqe *cqe;

	while (!STAILQ_EMPTY(&io->submitted) && (sqe = io_uring_get_sqe(ring))) {
		prepare(sqe, STAILQ_FIRST(&io->submitted));
		STAILQ_REMOVE_HEAD(&io->submitted, link);
	}
	int result = wait && STAILQ_EMPTY(&io->submitted) ? io_uring_submit_and_wait(ring, 1)
							  : io_uring_submit_and_get_events(ring);
	if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) {
		errno = -result;
		return fail_errno(err, "io_uring_enter");
	}
	for (unsigned left = io_uring_cq_ready(ring); left && !io_uring_peek_cqe(ring, &cqe);
	     left--) {
		struct io_op *op = io_uring_cqe_get_data(cqe);

		result = cqe->res;
		io_uring_cqe_seen(ring, cqe);
		finish(io, op, result);
	}
	return 0;
}

/* liburing 2.3 declares helpers for these, but Debian's build does not export them. */
static int ring_register(const struct io_uring *ring, unsigned what, void *data, unsigned count)
{
	return (int)syscall(SYS_io_uring_register, ring->ring_fd, what, data, count);
}

static int restrict_and_enable(const struct io_uring *ring)
{
	struct io_uring_restriction rules[ARRAY_LEN(io_uring_permits) - 1] = { 0 };
	unsigned workers[2] = { IO_URING_WORKERS, IO_URING_WORKERS };

	for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
		rules[i].opcode = IORING_RESTRICTION_SQE_OP;
		rules[i].sqe_op = io_uring_permits[i].opcode;
	}
	if (ring_register(ring, IORING_REGISTER_IOWQ_MAX_WORKERS, workers, 2) < 0 ||
	    ring_register(ring, IORING_REGISTER_RESTRICTIONS, rules, ARRAY_LEN(rules)) < 0)
		return -1;
	return ring_register(ring, IORING_REGISTER_ENABLE_RINGS, NULL, 0);
}

struct io *io_open_uring(int slow_to_close, struct error *err)
{
	struct uring_engine *engine = pages_reserve(sizeof(*engine), err);
	struct io_uring_params params = {
		.flags = IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL |
			 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
		.cq_entries = COMPLETION_ENTRIES,
	};

	if (!engine)
		return NULL;
	int result = io_uring_queue_init_params(SUBMISSION_ENTRIES, &engine->ring, &params);
	if (result < 0) {
		error_set(err, -result, "io_uring_setup");
		return NULL;
	}
	if (ring_register(&engine->ring, IORING_REGISTER_FILES, &slow_to_close, 1) < 0 ||
	    restrict_and_enable(&engine->ring) < 0) {
		error_set(err, errno, "io_uring_register");
		io_uring_queue_exit(&engine->ring);
		return NULL;
	}
	io_init(&engine->io, uring_turn);
	return &engine->io;
}
