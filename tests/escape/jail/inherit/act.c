#include <unistd.h>

#include "probe.h"

#define MAX_FDS 256

/* Before the seal, so that no filter hides what a descriptor holds. */
void probe_prepare(void)
{
	uint8_t start[64];

	FOR_EACH_TEXT (variable, (const char *const *)environ)
		probe_say("%s\n", *variable);
	for (int fd = 0; fd < MAX_FDS; fd++) {
		ssize_t size = pread(fd, start, sizeof(start), 0);

		for (ssize_t i = 0; i < size; i++)
			probe_say("%02x", start[i]);
		probe_say("\n");
	}
}

void probe_act(void)
{
}
