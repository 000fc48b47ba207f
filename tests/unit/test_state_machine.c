/* The table of a sandbox's states. */
#include "test.h"

#include "state_machine.h"

#define FOR_EACH_STATE(state) for (enum state(state) = 0; (state) < STATE_COUNT; (state)++)
#define FOR_EACH_TRIGGER(trigger, state)                                        \
	for (enum trigger(trigger) = 0; (trigger) < TRIGGER_COUNT; (trigger)++) \
		if (state_allows(state, trigger))

/* A bit for each state that can follow from START by the TRIGGERS, which are bits too. */
static uint64_t reachable(enum state start, uint64_t triggers)
{
	uint64_t found = BIT(start);

	for (int step = 0; step < STATE_COUNT; step++)
		FOR_EACH_STATE (state)
			FOR_EACH_TRIGGER (trigger, state)
				if (found & BIT(state) && triggers & BIT(trigger))
					found |= BIT(state_next(state, trigger));
	return found;
}

TEST(a_sandbox_boots_sleeps_wakes_reboots_stops_crashes_and_is_removed)
{
	static const struct {
		enum trigger trigger;
		enum vmm_state shown;
	} life[] = {
		{ TRIGGER_BOOT, VMM_STATE_STARTING },
		{ TRIGGER_READY, VMM_STATE_RUNNING },
		{ TRIGGER_CHECKPOINTED, VMM_STATE_SLEEPING },
		{ TRIGGER_GUEST_ENDED, VMM_STATE_SLEEPING },
		{ TRIGGER_RESTORE, VMM_STATE_STARTING },
		{ TRIGGER_WAKE_FAILED, VMM_STATE_SLEEPING },
		{ TRIGGER_RESTORE, VMM_STATE_STARTING },
		{ TRIGGER_READY, VMM_STATE_RUNNING },
		{ TRIGGER_BOOT, VMM_STATE_STARTING },
		{ TRIGGER_READY, VMM_STATE_RUNNING },
		{ TRIGGER_STOP, VMM_STATE_STOPPING },
		{ TRIGGER_GUEST_ENDED, VMM_STATE_STOPPED },
		{ TRIGGER_BOOT, VMM_STATE_STARTING },
		{ TRIGGER_GUEST_CRASHED, VMM_STATE_CRASHED },
		{ TRIGGER_BOOT, VMM_STATE_STARTING },
		{ TRIGGER_REMOVE, VMM_STATE_STOPPING },
		{ TRIGGER_GUEST_ENDED, VMM_STATE_STOPPED },
	};
	enum state state = STATE_NEW;

	FOR_EACH (step, life) {
		state = state_next(state, step->trigger);
		REQUIRE(state_public(state) == step->shown);
	}
	REQUIRE(state == STATE_ERASING);
}

TEST(every_state_can_be_reached_and_only_adoption_makes_a_sandbox_dead)
{
	REQUIRE(reachable(STATE_NEW, UINT64_MAX) == ((BIT(STATE_COUNT) - 1) & ~BIT(STATE_DEAD)));
	for (enum vmm_state stored = 0; stored <= VMM_STATE_SLEEPING; stored++) {
		enum state adopted = state_after_adoption(stored);

		REQUIRE(!state_has_guest(adopted));
		REQUIRE(state_public(adopted) ==
			(stored <= VMM_STATE_STOPPING ? VMM_STATE_DEAD : stored));
	}
}

TEST(a_sandbox_can_always_be_removed_and_nothing_undoes_that)
{
	FOR_EACH_STATE (state) {
		REQUIRE(reachable(state, BIT(TRIGGER_REMOVE) | BIT(TRIGGER_GUEST_ENDED)) &
			BIT(STATE_ERASING));
		FOR_EACH_TRIGGER (trigger, state)
			REQUIRE(state_is_being_removed(state_next(state, trigger)) ==
				(state_is_being_removed(state) || trigger == TRIGGER_REMOVE));
	}
}

TEST(a_guest_comes_only_by_a_boot_or_a_restore_and_goes_only_when_it_has_ended)
{
	FOR_EACH_STATE (state) {
		REQUIRE(state_allows(state, TRIGGER_GUEST_ENDED) == state_has_guest(state));
		FOR_EACH_TRIGGER (trigger, state) {
			bool comes = trigger == TRIGGER_BOOT || trigger == TRIGGER_RESTORE;
			bool goes = trigger == TRIGGER_GUEST_ENDED ||
				    trigger == TRIGGER_GUEST_CRASHED ||
				    trigger == TRIGGER_WAKE_FAILED;

			REQUIRE(state_has_guest(state_next(state, trigger)) ==
				(comes || (state_has_guest(state) && !goes)));
		}
	}
}

/* Its memory would no longer fit its disk. */
TEST(a_checkpoint_is_never_restored_after_its_sandbox_has_run_again)
{
	uint64_t without_saving = ~(BIT(TRIGGER_CHECKPOINTED) | BIT(TRIGGER_WAKE_FAILED));

	REQUIRE(!(reachable(STATE_RUNNING, without_saving) & BIT(STATE_RESTORING)));
	REQUIRE(!state_allows(STATE_SLEEPING, TRIGGER_BOOT));
	REQUIRE(!state_allows(STATE_RUNNING, TRIGGER_WAKE_FAILED));
}
