/* Opens, checks and locks the files behind the guest's disks. */
#pragma once

#include "monitor_protocol.h"
#include "vmm.h"

/* Fills in the monitor's disks: the root, if there is one, and then the others in order. */
int disks_open(const struct vmm_config *config, struct monitor_config *monitor, struct error *err);

/* Whether the guest has a disk whose contents outlast it. */
bool disks_are_kept(const struct monitor_config *monitor);

/* For when the monitor has ended: the kernel may hold its files open a moment longer. */
void disks_unlock(const struct monitor_config *monitor);
