/* Gives a sandbox a guest, with its cgroup and its network, and takes those away again. */
#pragma once

#include "sandbox.h"

/*
 * Before a boot: works out the network's configuration from the record and from the secrets and
 * proxies that are GIVEN. AUTHORITY is the one that a saved guest trusts, or NULL.
 * Returns 1, or 0 if it must be called again in a later turn of the loop, or -1.
 */
int booting_configure_network(struct sandbox *sandbox, const struct vmm_config *given,
			      const char *authority, struct error *err);

/*
 * A boot has two steps, so that a mistake in the options leaves no log. The first opens and checks
 * the inputs, and the second lets the guest run. SAVED may be NULL, and CONSOLE is as for
 * guest_build(). If either fails, there is no guest and the state is unchanged.
 */
int booting_plan(struct sandbox *sandbox, bool has_agent, const struct checkpoint *saved,
		 int console[2], struct error *err);
int booting_start(struct sandbox *sandbox, struct error *err);

/* Both steps, for a sandbox that has had a guest before. */
int booting_restart(struct sandbox *sandbox, const struct checkpoint *saved, struct error *err);

/* Gives the running guest of a spare the network and the limits of its new record. */
int booting_apply_claim(struct sandbox *sandbox, struct error *err);

/* Opens the sandbox's socket and its log, if that has failed before. */
int booting_reopen(struct sandbox *sandbox, struct error *err);

/* The record's CPU quota has changed. */
int booting_apply_quota(struct sandbox *sandbox, struct error *err);

/* Frees the guest and closes its network, but for a sleeper's ports. Change the state next. */
void booting_drop_guest(struct sandbox *sandbox, bool keeps_ports);

/* Removes what the last guest had outside the sandbox's directory: its cgroup and its socket. */
int booting_clean_outside(struct sandbox *sandbox, struct error *err);
