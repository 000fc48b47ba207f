/* What a guest's devices have moved. The monitor counts, in a page that its supervisor reads. */
#pragma once

#include <stdint.h>

struct traffic {
	uint64_t disk_read_bytes, disk_written_bytes;
	uint64_t net_received_bytes, net_sent_bytes;
};
