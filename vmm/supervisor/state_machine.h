/*
 * The states of a sandbox, and what moves it from one to the next.
 *
 *              BOOT                READY              STOP               GUEST_ENDED
 *   NEW ---------------> STARTING --------> RUNNING --------> STOPPING --------------> STOPPED
 *    |                                       ^   |
 *    | RESTORE                 READY         |   | CHECKPOINTED           GUEST_ENDED
 *    +-----------------> RESTORING ----------+   +------------> FALLING_ASLEEP -------> SLEEPING
 *                            ^                                                             |
 *                            +-------------------------- RESTORE --------------------------+
 *
 * REMOVE leads to ERASING, by way of REMOVING if there is a guest. state_machine.c has the whole
 * table. A snapshot or a migration does not change the state until it ends: save/save.h has its
 * phases.
 */
#pragma once

#include <stdbool.h>

#include "vmm.h"

enum state {
	STATE_NEW,	      /* It has not had a guest yet. */
	STATE_STARTING,	      /* Its guest is booting. */
	STATE_RESTORING,      /* Its guest is being loaded from a checkpoint. */
	STATE_RUNNING,	      /* Its guest takes commands. */
	STATE_FALLING_ASLEEP, /* The checkpoint is whole, and the guest's network is closing. */
	STATE_SLEEPING,	      /* It has a checkpoint in place of a guest. */
	STATE_STOPPING,	      /* Its guest has been told to shut down. */
	STATE_STOPPED,
	STATE_CRASHED,	/* Its last guest failed, or lost writes. */
	STATE_DEAD,	/* Its last supervisor was killed. */
	STATE_REMOVING, /* Its guest is being ended, and then it is erased. */
	STATE_ERASING,	/* The supervisor removes its files and exits. */
	STATE_COUNT,
};

enum trigger {
	TRIGGER_BOOT,	 /* A kernel is booted: the first, after a stop, or for a reboot. */
	TRIGGER_RESTORE, /* A saved guest is loaded: a sleeper, a clone or a migration. */
	TRIGGER_READY,	 /* The guest has booted, or has answered after a restore. */
	TRIGGER_CHECKPOINTED,
	TRIGGER_STOP,
	TRIGGER_REMOVE,
	TRIGGER_GUEST_ENDED, /* Its monitor has gone, and its network has closed. */
	TRIGGER_GUEST_CRASHED,
	TRIGGER_WAKE_FAILED, /* The guest never ran, so its checkpoint is still good. */
	TRIGGER_COUNT,
};

bool state_allows(enum state state, enum trigger trigger);

/* The state must allow the trigger. */
enum state state_next(enum state state, enum trigger trigger);

/* The state in which a new supervisor takes over a sandbox whose record says STORED. */
enum state state_after_adoption(enum vmm_state stored);

/* What the record and `vmm ls` call it. */
enum vmm_state state_public(enum state state);

bool state_has_guest(enum state state);

/* Whether it has a guest, and nobody has asked for that to end. */
bool state_is_active(enum state state);

bool state_is_being_removed(enum state state);
