#include "gateway_jail.h"

#include <malloc.h>

#define AUTHORITY_BYTES (4 * KIB) /* The only file that is written is a new authority. */

int gateway_enter_jail(int *fd, struct error *err)
{
	const struct jail_limits limits = { .fds = 3 * GATEWAY_MAX_FLOWS + 16,
					    .threads = 1,
					    .file_bytes = AUTHORITY_BYTES,
					    .root = -1,
					    .memory_bytes = GATEWAY_MAX_MEMORY_BYTES };

	jail_begin(NULL, 0, fd, 1);
	/*
	 * Buffers come and go with each flow. These settings keep that from costing system calls.
	 */
	mallopt(M_MMAP_THRESHOLD, MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	return jail_enter(&limits, err);
}
