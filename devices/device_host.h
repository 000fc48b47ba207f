/* All that a device knows of the machine around it. */
#pragma once

#include "guest_memory.h"
#include "throttle.h"
#include "traffic.h"

/* All the disks share one throttle. */
enum device_throttle {
	THROTTLE_DISKS,
	THROTTLE_RECEIVE,
	THROTTLE_TRANSMIT,
	THROTTLE_COUNT
};

struct device_host {
	struct io *io;
	const struct guest_memory *memory;
	/*
	 * Reports that the driver has broken a rule. Unless it NEEDS_RESET, the device goes on. Any
	 * thread may call this.
	 */
	void (*report_fault)(const struct device_host *host, const char *device, const char *reason,
			     bool needs_reset);
	struct throttle *throttles;
	struct traffic *traffic;
	/* NULL, or an unnamed file that is closed to free its space when a volume gets ENOSPC. */
	int *reserve;
};
