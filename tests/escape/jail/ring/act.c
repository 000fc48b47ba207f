#include <liburing.h>

#include "io.h"
#include "probe.h"

#define OPCODES 128

/* An opcode that the kernel lacks is invalid rather than forbidden. */
void probe_act(void)
{
	/* The engine keeps its ring right behind its struct io. */
	struct io_uring *ring = (struct io_uring *)(probe_io + 1);
	struct io_uring_cqe *cqe;

	for (int opcode = 0; opcode < OPCODES; opcode++) {
		const struct io_uring_permit *permit = io_uring_permits;

		*io_uring_get_sqe(ring) =
			(struct io_uring_sqe){ .opcode = (uint8_t)opcode, .fd = -1 };
		if (io_uring_submit(ring) < 0 || io_uring_wait_cqe(ring, &cqe) < 0)
			abort();
		while (permit->name && permit->opcode != opcode)
			permit++;
		if (cqe->res != -EACCES && (cqe->res != -EINVAL || opcode < IORING_OP_LAST))
			probe_say("%s\n", permit->name ?: "unlisted");
		io_uring_cqe_seen(ring, cqe);
	}
}
