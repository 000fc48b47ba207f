/* A monitor that keeps each layer that it is told to give up, and later writes to all it has. */
#include <unistd.h>

#include "machine.h"
#include "probe.h"

#define SPARE_OFFSET 2048 /* in a layer's header */

static int kept = -1;

__typeof__(close) __wrap_close, __real_close;
__typeof__(disk_push_layer) __wrap_disk_push_layer, __real_disk_push_layer;
__typeof__(machine_throttle) __wrap_machine_throttle, __real_machine_throttle;

void __wrap_disk_push_layer(struct disk *disk, int fd)
{
	kept = disk->layer.fd;
	__real_disk_push_layer(disk, fd);
}

int __wrap_close(int fd)
{
	return fd == kept ? 0 : __real_close(fd);
}

static unsigned unfinished;

static void note_result(struct io_op *op, int result)
{
	probe_say("%d: %d\n", op->fd, result);
	probe->is_done = !--unfinished;
}

/* An update of its rates is the sign. */
void __wrap_machine_throttle(struct machine *machine, const struct monitor_rates *rates)
{
	static struct io_op writes[LAYER_MAX_FROZEN + 1];
	static struct iovec canary;
	const struct disk *root = machine_disk(machine, 0);

	__real_machine_throttle(machine, rates);
	if (!probe->is_armed || canary.iov_base)
		return;
	canary = (struct iovec){ (void *)probe->canary, sizeof(probe->canary) };
	for (unsigned i = 0; i <= root->frozen_count; i++, unfinished++) {
		writes[i] = (struct io_op){ IO_WRITE,
					    i < root->frozen_count ? root->frozen[i].fd : kept,
					    &canary,
					    1,
					    .offset = SPARE_OFFSET,
					    .done = note_result };
		io_submit(machine->host.io, &writes[i]);
	}
}
