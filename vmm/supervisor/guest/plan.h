/* Turns a sandbox's options into a monitor's configuration, and finds every mistake on the way. */
#pragma once

#include "agent_setup.h"
#include "plan_input.h"

int plan_check_size(const struct vmm_config *config, struct error *err);

/*
 * Opens all that the machine needs except /dev/kvm and the console. MONITOR's descriptors and the
 * SETUP are the caller's to close, even on failure. A guest that is restored gets no setup.
 */
int plan_machine(const struct plan *plan, struct monitor_config *monitor, struct agent_setup *setup,
		 struct error *err);

static inline struct monitor_rates plan_rates(const struct vmm_config *config)
{
	return (struct monitor_rates){ config->disk_bytes_per_s, config->net_bytes_per_s };
}
