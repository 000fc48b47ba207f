/* Copies bytes between descriptors, for the requests that carry a file or a connection. */
#include <unistd.h>

#include "fd.h"
#include "request_private.h"
#include "wire.h"

int64_t request_copy_bytes(int from, int to, uint64_t limit)
{
	static char buffer[WIRE_WINDOW];
	uint64_t done = 0;

	while (done < limit) {
		ssize_t size = read(from, buffer, MIN(sizeof(buffer), limit - done));

		if (size < 0 || fd_write_all(to, buffer, (size_t)size) < 0)
			return -1;
		if (!size)
			break;
		done += (uint64_t)size;
	}
	return (int64_t)done;
}
