#include "io.h"

#include "fd.h"

void io_submit(struct io *io, struct io_op *op)
{
	op->busy = true;
	op->blocked = false;
	STAILQ_INSERT_TAIL(&io->submitted, op, link);
}

void io_defer(struct io *io, struct io_task *task)
{
	if (task->queued)
		return;
	task->queued = true;
	STAILQ_INSERT_TAIL(&io->tasks, task, link);
}

static void doorbell_read(struct io_op *op, int result)
{
	struct io_doorbell *doorbell = CONTAINER_OF(op, struct io_doorbell, op);

	(void)result;
	io_submit(doorbell->io, op);
	doorbell->rung(doorbell);
}

int io_doorbell_open(struct io *io, struct io_doorbell *doorbell,
		     void (*rung)(struct io_doorbell *), struct error *err)
{
	int fd = fd_open_event(err);

	if (fd < 0)
		return -1;
	*doorbell = (struct io_doorbell){
		.fd = fd,
		.rung = rung,
		.io = io,
		.iov = { &doorbell->count, sizeof(doorbell->count) },
		.op = io_stream_read(fd, &doorbell->iov, doorbell_read),
	};
	io_submit(io, &doorbell->op);
	return 0;
}

int io_run(struct io *io, bool wait, struct error *err)
{
	if (io->turn(io, wait && !io_has_tasks(io), err) < 0)
		return -1;

	struct io_task *next = STAILQ_FIRST(&io->tasks);
	STAILQ_INIT(&io->tasks);
	while (next) {
		struct io_task *task = next;

		next = STAILQ_NEXT(task, link);
		task->queued = false;
		task->run(task);
	}
	return 0;
}
