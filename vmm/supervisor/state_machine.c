#include "state_machine.h"

#include <assert.h>

#define NEVER STATE_NEW /* Nothing leads back to it, so an empty cell means "not allowed". */

static const struct {
	enum vmm_state public;
	bool has_guest;
	enum state next[TRIGGER_COUNT];
} states[STATE_COUNT] = {
	/* clang-format off */
	[STATE_NEW] = { VMM_STATE_STARTING, false, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_RESTORE]	= STATE_RESTORING,
		[TRIGGER_REMOVE]	= STATE_ERASING,
	} },
	[STATE_STARTING] = { VMM_STATE_STARTING, true, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_READY]		= STATE_RUNNING,
		[TRIGGER_STOP]		= STATE_STOPPING,
		[TRIGGER_REMOVE]	= STATE_REMOVING,
		[TRIGGER_GUEST_ENDED]	= STATE_STOPPED,
		[TRIGGER_GUEST_CRASHED]	= STATE_CRASHED,
	} },
	[STATE_RESTORING] = { VMM_STATE_STARTING, true, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_READY]		= STATE_RUNNING,
		[TRIGGER_STOP]		= STATE_STOPPING,
		[TRIGGER_REMOVE]	= STATE_REMOVING,
		[TRIGGER_GUEST_ENDED]	= STATE_STOPPED,
		[TRIGGER_GUEST_CRASHED]	= STATE_CRASHED,
		[TRIGGER_WAKE_FAILED]	= STATE_SLEEPING,
	} },
	[STATE_RUNNING] = { VMM_STATE_RUNNING, true, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_CHECKPOINTED]	= STATE_FALLING_ASLEEP,
		[TRIGGER_STOP]		= STATE_STOPPING,
		[TRIGGER_REMOVE]	= STATE_REMOVING,
		[TRIGGER_GUEST_ENDED]	= STATE_STOPPED,
		[TRIGGER_GUEST_CRASHED]	= STATE_CRASHED,
	} },
	[STATE_FALLING_ASLEEP] = { VMM_STATE_SLEEPING, true, {
		[TRIGGER_GUEST_ENDED]	= STATE_SLEEPING,
	} },
	[STATE_SLEEPING] = { VMM_STATE_SLEEPING, false, {
		[TRIGGER_RESTORE]	= STATE_RESTORING,
		[TRIGGER_STOP]		= STATE_STOPPED,
		[TRIGGER_REMOVE]	= STATE_ERASING,
		[TRIGGER_WAKE_FAILED]	= STATE_SLEEPING,
	} },
	[STATE_STOPPING] = { VMM_STATE_STOPPING, true, {
		[TRIGGER_STOP]		= STATE_STOPPING,
		[TRIGGER_REMOVE]	= STATE_REMOVING,
		[TRIGGER_GUEST_ENDED]	= STATE_STOPPED,
		[TRIGGER_GUEST_CRASHED]	= STATE_CRASHED,
		[TRIGGER_WAKE_FAILED]	= STATE_SLEEPING,
	} },
	[STATE_STOPPED] = { VMM_STATE_STOPPED, false, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_REMOVE]	= STATE_ERASING,
	} },
	[STATE_CRASHED] = { VMM_STATE_CRASHED, false, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_REMOVE]	= STATE_ERASING,
	} },
	[STATE_DEAD] = { VMM_STATE_DEAD, false, {
		[TRIGGER_BOOT]		= STATE_STARTING,
		[TRIGGER_REMOVE]	= STATE_ERASING,
	} },
	[STATE_REMOVING] = { VMM_STATE_STOPPING, true, {
		[TRIGGER_GUEST_ENDED]	= STATE_ERASING,
		[TRIGGER_GUEST_CRASHED]	= STATE_ERASING,
	} },
	[STATE_ERASING] = { VMM_STATE_STOPPED, false, { NEVER } },
	/* clang-format on */
};

bool state_allows(enum state state, enum trigger trigger)
{
	return states[state].next[trigger] != NEVER;
}

enum state state_next(enum state state, enum trigger trigger)
{
	assert(state_allows(state, trigger));
	return states[state].next[trigger];
}

enum state state_after_adoption(enum vmm_state stored)
{
	switch (stored) {
	case VMM_STATE_SLEEPING:
		return STATE_SLEEPING;
	case VMM_STATE_STOPPED:
		return STATE_STOPPED;
	case VMM_STATE_CRASHED:
		return STATE_CRASHED;
	default:
		return STATE_DEAD;
	}
}

enum vmm_state state_public(enum state state)
{
	return states[state].public;
}

bool state_has_guest(enum state state)
{
	return states[state].has_guest;
}

bool state_is_active(enum state state)
{
	return state == STATE_STARTING || state == STATE_RESTORING || state == STATE_RUNNING;
}

bool state_is_being_removed(enum state state)
{
	return state == STATE_REMOVING || state == STATE_ERASING;
}
