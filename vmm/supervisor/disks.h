/* Opens, checks and locks the files behind the guest's disks. */
#pragma once

#include "monitor_protocol.h"
#include "record.h"

/*
 * Fills in the monitor's disks: the root, if there is one, the others in order, and the volumes.
 * DIRECTORY keeps the root's layer, or is -1. SETUP gets what the agent must know of them.
 */
int disks_open(const struct record *record, int directory, struct monitor_config *monitor,
	       FILE *setup, struct error *err);

/* Whether the guest writes to a disk that outlasts its sandbox. */
bool disks_are_kept(const struct monitor_config *monitor);

/* For when the monitor has ended: the kernel may hold its files open a moment longer. */
void disks_unlock(const struct monitor_config *monitor);

/* Waits until no monitor has the layer in DIRECTORY open, not even one that is being killed. */
int disks_await_release(int directory, struct error *err);
