#include "gateway_jail.h"

#include <malloc.h>

#include "message.h"

#define AUTHORITY_BYTES (4 * KIB) /* the one file that is written: a new key and certificate */

int gateway_enter_jail(int *fd, struct error *err)
{
	const struct jail_limits limits = { .fds = 2 * GATEWAY_MAX_FLOWS + 16,
					    .threads = 1,
					    .file_bytes = AUTHORITY_BYTES,
					    .root = -1,
					    .memory_bytes = GATEWAY_MAX_MEMORY_BYTES };

	jail_begin(NULL, 0, fd, 1);
	/* Buffers come and go with each flow, which should cost no system call. */
	mallopt(M_MMAP_THRESHOLD, MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	return jail_enter(&limits, err);
}

bool gateway_receive(struct gateway_message *message, int fds[2])
{
	return jail_read(message, sizeof(*message), fds, 2);
}

void gateway_notify(const struct gateway_message *message)
{
	message_send(JAIL_CONTROL_FD, message, sizeof(*message), NULL, 0);
}
