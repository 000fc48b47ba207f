/* What the two engines share. */
#pragma once

#include <poll.h>

#include "io.h"

static inline void io_init(struct io *io, int (*turn)(struct io *, bool, struct error *))
{
	io->turn = turn;
	STAILQ_INIT(&io->submitted);
	STAILQ_INIT(&io->tasks);
}

/* Whether RESULT means that OP should wait for its descriptor and try again. */
static inline bool io_must_wait(const struct io_op *op, int result)
{
	return result == -EAGAIN && op->opcode != IO_RECEIVE_NOW;
}

static inline short io_awaited_event(const struct io_op *op)
{
	return op->opcode == IO_WRITE ? POLLOUT : POLLIN;
}

static inline void io_complete(struct io_op *op, int result)
{
	op->busy = false;
	op->done(op, result);
}
