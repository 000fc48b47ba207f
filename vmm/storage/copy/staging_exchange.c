#include "staging_exchange.h"

#include <unistd.h>

#include "jail_child.h"

void staging_exchange(struct staging_request *request, size_t request_bytes,
		      struct staging_reply *reply)
{
	jail_write(request, request_bytes);
	if (!reply || read(JAIL_CONTROL_FD, reply, sizeof(*reply)) != sizeof(*reply))
		_exit(EXIT_SUCCESS);
}
