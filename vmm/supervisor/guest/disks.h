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

/* That the root which RECORD names holds the bytes that its layers were made on. */
int disks_check_root(const struct record *record, int directory, struct error *err);

/* FDS has room for LAYER_MAX_FROZEN. */
int disks_open_chain(int directory, const char *text, int *fds, struct error *err);

/* Makes and locks an empty layer for the root of RUNNING, or if that is NULL of the next guest. */
int disks_add_layer(const struct record *record, const struct monitor_config *running,
		    int directory, const char *file, struct error *err);

/* Takes, as far as it can, the locks that a guest would have on all disks but its root. */
void disks_hold(const struct record *record, struct monitor_config *held);

/* The --disk or --volume option of the guest's disk INDEX, or NULL for the root. */
const char *disks_option(const struct vmm_config *config, unsigned index);

/* What the root's layers take on the host, whoever else has them too. TOP may be -1. */
uint64_t disks_measure(const struct record *record, int directory, int top);

/* Whether the guest writes to a disk that outlasts its sandbox: to this one, or to any. */
bool disks_is_kept(const struct monitor_config *monitor, unsigned index);
bool disks_are_kept(const struct monitor_config *monitor);

/* Whether it has a layer that is thrown away. */
bool disks_have_scratch(const struct monitor_config *monitor);

/* Unlocks and closes all. The kernel may hold an ended monitor's files open a moment longer. */
void disks_release(struct monitor_config *monitor);

/* Waits until no monitor has the root's layer open, not even one that is being killed. */
int disks_await_release(const struct record *record, int directory, struct error *err);
