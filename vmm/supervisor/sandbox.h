/*
 * A supervisor's sandbox: its state (state_machine.h) and its subsystems.
 *
 * Each subsystem has a folder and a struct of its own. It knows nothing of this header, and tells
 * its caller what has happened by what it returns. The files beside this one act on that, and each
 * calls only those after it:
 *
 *   loop.c       waits for events, and gives each part its turn
 *   session_*.c  read the session's events, and act on its end
 *   requests/    handles clients' requests, and replies when what they wait for has happened
 *   job/         leads a new sandbox through its run or its creation
 *   update.c     changes the options
 *   removal.c    erases the sandbox
 *   lifecycle.c  stops the guest, and acts on its end
 *   sleep.c      puts the sandbox to sleep, and wakes it
 *   booting.c    gives it a guest, and takes that away
 *   sandbox.c    changes the state, and stores it in the record
 */
#pragma once

#include "clients.h"
#include "idle.h"
#include "inputs.h"
#include "save.h"
#include "state_machine.h"
#include "usage.h"

/* What a sandbox keeps in memory while it sleeps. sleep.c owns it. */
struct sleeper {
	bool has_tasks;	    /* The tasks are in memory, and need not be read from the checkpoint. */
	bool tasks_changed; /* They differ from the checkpoint, so they must stay in memory. */
	bool wake_requested; /* A task got input or a signal, and the guest must wake to take it. */
	bool wake_failed;    /* A wake has failed in this turn of the loop. */
	uint64_t task_changes; /* The session's count when it was last looked at. */
	struct monitor_config locked_disks;
};

/* How the last guest ended, or why the present one is being ended. */
struct ending {
	enum guest_end how;
	struct outcome why;
	struct reply console; /* Its last lines, if `why` says to show them. */
};

struct sandbox {
	enum state state; /* Once it is set up, only the functions below change this. */
	bool is_run;	  /* It is removed when its one command has finished. */
	bool removes_volumes;
	struct ending ending;
	struct sleeper sleeper;

	struct record record;
	struct record_writer writer;
	struct events events;
	struct clients clients;
	struct tasks tasks;
	struct guest *guest; /* It is NULL unless state_has_guest(). */
	struct inputs inputs;
	struct usage usage;
	struct idle idle;
	struct lost_writes lost_writes;
	struct save save;
	struct network network;
};

/* SANDBOX must be zero, and must not move afterwards. */
int sandbox_init(struct sandbox *sandbox, struct error *err);

/* Takes the state from the record that an earlier supervisor has left. */
void sandbox_adopt_state(struct sandbox *sandbox);

/*
 * Changes the state, and gives the record REASON for it. What has happened stands even if the
 * record cannot be written, so that is tried again later.
 */
void sandbox_transition(struct sandbox *sandbox, enum trigger trigger, const char *reason);

/* Changes the state only if the record can be written, for a step that must survive a crash. */
int sandbox_try_transition(struct sandbox *sandbox, enum trigger trigger, struct error *err);

/* Writes the record, with what the subsystems have to add to it. ERR may be NULL. */
int sandbox_write_record(struct sandbox *sandbox, struct error *err);

/* The same, for a sandbox with no guest. On a full disk, this uses the log's reserve. */
void sandbox_write_record_at_rest(struct sandbox *sandbox);

/* For a sandbox that has come to rest. The clients that WAIT are warned of a failure. */
void sandbox_sync_log(struct sandbox *sandbox, enum client_wait wait);

/* Begins a snapshot, a sleep or a migration. */
int sandbox_begin_save(struct sandbox *sandbox, const struct save_spec *spec, struct error *err);

/* Logs what the guest uses, if a sample is due or this IS_LAST. */
void sandbox_sample_usage(struct sandbox *sandbox, bool is_last);

static inline const char *sandbox_name(const struct sandbox *sandbox)
{
	return sandbox->writer.directory.name;
}

/* Whether its guest has booted, takes commands and is not known to be ending. */
static inline bool sandbox_is_up(const struct sandbox *sandbox)
{
	return sandbox->state == STATE_RUNNING && !sandbox->guest->end &&
	       !sandbox->guest->failure.known;
}

/* Whether it is between a guest and none, so that nothing new may begin. */
static inline bool sandbox_is_losing_guest(const struct sandbox *sandbox)
{
	return save_takes_guest(&sandbox->save) || (sandbox->guest && sandbox->guest->end);
}

/* A sleeper must not wake while its disk is being frozen for a diff. */
static inline bool sandbox_must_stay_asleep(const struct sandbox *sandbox)
{
	return sandbox->state == STATE_SLEEPING && save_is_under_way(&sandbox->save);
}

/* The error for lost writes, or NULL. Those to the root do not count if that is being removed. */
static inline const struct outcome *sandbox_loss(const struct sandbox *sandbox)
{
	return lost_writes_error(&sandbox->lost_writes,
				 sandbox->is_run || !state_is_being_removed(sandbox->state));
}
