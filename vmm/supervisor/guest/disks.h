/* Opens, checks and locks the files behind the guest's disks. */
#pragma once

#include "monitor_protocol.h"
#include "plan_input.h"

/*
 * Fills in the monitor's disks: the root, if there is one, the others in order, and the volumes.
 * SETUP gets what the agent must know of them.
 */
int disks_open(const struct plan *plan, struct monitor_config *monitor, FILE *setup,
	       struct error *err);

/* Checks that the root which RECORD names holds the bytes that its layers were made on. */
int disks_check_root(const struct record *record, int directory, struct error *err);

/* Opens each layer of the chain that TEXT describes. FDS has room for LAYER_MAX_FROZEN. */
int disks_open_chain(int directory, const char *text, int *fds, struct error *err);

/* Makes and locks an empty layer for the root of RUNNING, or if that is NULL of the next guest. */
int disks_add_layer(const struct record *record, const struct monitor_config *running,
		    int directory, const char *file, struct error *err);

/* Takes, as far as it can, the locks that a guest would have on all disks but its root. */
void disks_hold(const struct record *record, struct monitor_config *held);

/* Returns the --disk or --volume option of the guest's disk INDEX, or NULL for the root. */
const char *disks_option(const struct vmm_config *config, unsigned index);

/* Returns the space that the root's layers take on the host, shared or not. TOP may be -1. */
uint64_t disks_measure(const struct record *record, int directory, int top);

/* These return whether this disk, or any disk, is writable and outlives the sandbox. */
bool disks_is_kept(const struct monitor_config *monitor, unsigned index);
bool disks_are_kept(const struct monitor_config *monitor);

/* Returns whether any disk has a layer that is thrown away at the end. */
bool disks_have_scratch(const struct monitor_config *monitor);

/*
 * Unlocks and closes all disks. Closing is not enough, as the kernel may hold an ended monitor's
 * files open a moment longer.
 */
void disks_release(struct monitor_config *monitor);

/* Waits until no monitor has the root's layer open, not even one that is being killed. */
int disks_await_release(const struct record *record, int directory, struct error *err);
