/* The counters of a guest's devices, in a page that the monitor writes and its supervisor reads. */
#pragma once

#include <stdint.h>

#define TRAFFIC_MAX_DISKS 12

struct traffic {
	uint64_t disk_read_bytes, disk_written_bytes;
	uint64_t net_received_bytes, net_sent_bytes;
	uint64_t pending_flushes;
	/* For each disk, the error number of the first write or flush that the host failed. */
	int write_errors[TRAFFIC_MAX_DISKS];
};

static inline void traffic_note_write_result(struct traffic *traffic, unsigned disk, int error)
{
	if (!traffic->write_errors[disk])
		traffic->write_errors[disk] = error;
}
