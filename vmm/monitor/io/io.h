/*
 * The monitor's event loop: start an operation, be called when it has finished.
 *
 * One thread owns a loop and everything in it. An operation, its buffers and its descriptor
 * belong to the loop from io_submit() until the callback. Nothing is cancelled: to hurry an
 * operation on a socket, shut the socket down. Streams must be non-blocking; the loop waits for
 * them, so a callback sees EAGAIN only from IO_RECEIVE_NOW.
 */
#pragma once

#include <sys/queue.h>
#include <sys/uio.h>

#include "error.h"

#define IO_STREAM UINT64_MAX /* the offset for a pipe or a socket */

enum io_opcode {
	IO_READ,	/* iov, iov_count, offset */
	IO_WRITE,	/* iov, iov_count, offset */
	IO_RECEIVE_NOW, /* iov[0], from a socket, without waiting */
	IO_SYNC,
	IO_FALLOCATE, /* mode, offset, size */
	IO_WAIT_READABLE,
};

struct io_op {
	enum io_opcode opcode;
	int fd;
	const struct iovec *iov;
	unsigned iov_count;
	int mode;
	uint64_t offset, size;
	/* RESULT is a count of bytes, or minus an error number. */
	void (*done)(struct io_op *op, int result);

	bool busy;    /* submitted, and its callback has not begun */
	bool blocked; /* private to the engine: it waits for the descriptor */
	STAILQ_ENTRY(io_op) link;
};

/* Work that is deferred until all the completions of this turn have been handled. */
struct io_task {
	void (*run)(struct io_task *task);
	bool queued;
	STAILQ_ENTRY(io_task) link;
};

/* An eventfd by which another thread, or KVM, has a callback run on the loop. */
struct io_doorbell {
	int fd;
	void (*rung)(struct io_doorbell *doorbell);
	struct io *io;
	struct io_op op;
	struct iovec iov;
	uint64_t count;
};

STAILQ_HEAD(io_ops, io_op);

struct io {
	/* The engine: starts what was submitted, waits if asked, and completes what is done. */
	int (*turn)(struct io *io, bool wait, struct error *err);
	struct io_ops submitted;
	STAILQ_HEAD(, io_task) tasks;
};

/*
 * The two engines. Each returns NULL on failure; a loop lasts as long as the process.
 *
 * The kernel tears a ring down in the background. So the ring is given a reference to
 * SLOW_TO_CLOSE, unless that is -1, and the process can exit without waiting for that file to
 * close. The ring can do nothing with the file.
 */
struct io *io_open_uring(int slow_to_close, struct error *err);
struct io *io_open_poll(struct error *err);

#define IO_MAX_FDS 2048	     /* descriptors that the loop is given must be below this */
#define IO_URING_WORKERS 16U /* kernel threads for files, and as many again for the rest */

/* The operations that a ring is allowed. The table ends with a NULL name. */
extern const struct io_uring_permit {
	const char *name;
	uint8_t opcode;
} io_uring_permits[];

/* An operation that fills one buffer from a stream. */
static inline struct io_op io_stream_read(int fd, const struct iovec *buffer,
					  void (*done)(struct io_op *, int))
{
	return (struct io_op){ IO_READ, fd, buffer, 1, .offset = IO_STREAM, .done = done };
}

void io_submit(struct io *io, struct io_op *op);

/* Queues TASK, unless it is queued already. A task that queues itself runs in the next turn. */
void io_defer(struct io *io, struct io_task *task);

int io_doorbell_open(struct io *io, struct io_doorbell *doorbell,
		     void (*rung)(struct io_doorbell *), struct error *err);

/* One turn of the loop. It sleeps only if WAIT is set and no task is queued. */
int io_run(struct io *io, bool wait, struct error *err);

static inline bool io_has_tasks(const struct io *io)
{
	return !STAILQ_EMPTY(&io->tasks);
}
