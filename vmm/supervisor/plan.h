/* Turns a sandbox's options into a monitor's configuration, and finds every mistake on the way. */
#pragma once

#include <sys/uio.h>

#include "monitor_protocol.h"
#include "record.h"

int plan_check_size(const struct vmm_config *config, struct error *err);

/*
 * Opens all that the machine needs except /dev/kvm and the console. MONITOR's descriptors are the
 * caller's to close, even on failure. DIRECTORY is as for disks_open(). BRIEF is for a guest that
 * has a gateway, and otherwise NULL.
 */
int plan_machine(const struct record *record, int directory, bool has_agent,
		 const struct iovec *brief, struct monitor_config *monitor, struct error *err);

static inline struct monitor_rates plan_rates(const struct vmm_config *config)
{
	return (struct monitor_rates){ config->disk_bytes_per_s, config->net_bytes_per_s };
}
