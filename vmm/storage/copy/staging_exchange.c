/* The transport of staging_client.h. It is a file of its own so that tests can replace it. */
#include <unistd.h>

#include "jail_child.h"
#include "staging_client.h"

void staging_exchange(struct staging_request *request, size_t size, struct staging_reply *reply)
{
	jail_write(request, size);
	if (!reply || read(JAIL_CONTROL_FD, reply, sizeof(*reply)) != sizeof(*reply))
		_exit(EXIT_SUCCESS);
}
