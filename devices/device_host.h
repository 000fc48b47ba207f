/* All that a device knows of the machine around it. */
#pragma once

#include "guest_memory.h"
#include "io.h"

struct device_host {
	struct io *io;
	const struct guest_memory *memory;
	/* The driver broke a rule, and the device awaits a reset. Called on any thread. */
	void (*report_fault)(const struct device_host *host, const char *device,
			     const char *reason);
};
