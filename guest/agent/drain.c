#include "drain.h"

#include <unistd.h>

#include "fd.h"

static struct drain {
	int fd;
	bool ready;
} drains[512];
static size_t count;

void drain_add(int fd)
{
	if (fd >= 0 && count < ARRAY_LEN(drains))
		drains[count++] = (struct drain){ fd, true };
	else
		fd_close(&fd);
}

void drain_watch(struct pollset *set)
{
	for (size_t i = 0; i < count; i++)
		pollset_add(set, drains[i].fd, POLLIN, &drains[i].ready);
}

void drain_pump(void)
{
	static uint8_t waste[16 * KIB];
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (drains[i].ready && read(drains[i].fd, waste, sizeof(waste)) == 0)
			close(drains[i].fd);
		else
			drains[kept++] = drains[i];
	}
	count = kept;
}
