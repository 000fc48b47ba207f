/*
 * All that a supervisor knows of its sandbox, and the parts that work on it:
 *
 *   sandbox.c    the event loop
 *   lifecycle.c  moves the sandbox toward its goal; lifecycle_record.c keeps the record true,
 *                and lifecycle_erase.c removes it
 *   job.c        what the caller of vmm_run() or vmm_create() is waiting for
 *                job_interrupt.c makes time for the copies of a run that is ended early
 *   clients.c    connections, and the answers that they wait for
 *   orders.c     what each request does, and orders_task.c, those about a task
 *   update.c     a change to its options
 *   saving*.c    a snapshot, a sleep or a migration while it is under way
 *   freeze.c     the root's top layer becomes a frozen one
 *   sleep.c      a sandbox that has only a checkpoint, and its waking
 *   idle.c       when it is to go to sleep by itself
 *   usage.c      samples of what it uses, for the log
 *   evidence.c   the root of a run, kept for its diff
 */
#pragma once

#include "chain.h"
#include "copies.h"
#include "directory.h"
#include "guest.h"
#include "helper.h"
#include "inputs.h"
#include "lost_writes.h"
#include "network.h"
#include "origin.h"

#define SANDBOX_MAX_CLIENTS 512

/* Each overrides those before it. */
enum goal {
	GOAL_RUN,
	GOAL_STOP,
	GOAL_REMOVE,
};

enum client_wait {
	WAIT_ORDER,
	WAIT_JOB,
	WAIT_READY,
	WAIT_STOPPED,
	WAIT_REMOVED,
	WAIT_TASK,     /* its own, which ends if it leaves */
	WAIT_RUNNING,  /* for a background command to be loaded */
	WAIT_ATTACHED, /* to one */
	WAIT_FED,      /* for one to have taken its input */
	WAIT_TETHER,   /* the sandbox goes if it leaves */
	WAIT_KILLED,
	WAIT_TURN, /* its request has been put off */
	WAIT_SAVED,
	WAIT_NOTHING, /* it has had its final reply */
};

struct client {
	int socket, done;
	bool ready;
	enum client_wait wait;
	struct task *task;
	struct request *parked;

	/* While it is attached, or feeds. */
	struct backlog_reader readers[2];
	int input;
	bool input_ready, input_blocked;
	bool ends_input;   /* of the command, with its own */
	bool awaits_start; /* it has not been told that the command runs */
};

struct clients {
	bool has_caller;
	uint64_t pause_until_ns;
	size_t count;
	struct client *items[SANDBOX_MAX_CLIENTS];
};

struct interruption {
	struct outcome why; /* the rest is set only if this is known */
	uint64_t kill_ns, deadline_ns;
};

struct job {
	struct request *request; /* NULL if there is no job, or it is over */
	struct origin origin;
	struct task *task;
	uint64_t deadline_ns;
	struct copies copies;
	struct helper copier;
	bool has_reply, awaits_shutdown;
	bool has_acted; /* on the guest or the task, whose turn has passed */
	struct interruption interruption;
	struct outcome copy_failure, outcome;
};

struct saving {
	enum order_kind kind; /* SNAPSHOT, SLEEP or MIGRATE, while it has a helper */
	bool is_disk_only, is_for_fork, is_for_diff;
	char name[256]; /* of the snapshot or the destination */
	struct helper helper;
	bool has_reply;
	int copies; /* the monitor's end of their stream */
	uint32_t copy_flags, ticket;
	enum {
		SAVING_AHEAD,
		SAVING_SCRUBBING,
		SAVING_SYNCING,
		SAVING_FREEZING,
		SAVING_PAUSING,
		SAVING_PAUSED,
		SAVING_LET_GO, /* the guest may run on another host */
		SAVING_RESUMED,
	} phase;
	uint64_t deadline_ns; /* of the phase, or of a turn of running or being held */
	uint64_t hold_percent, paused_ns, pause_ns;
	bool is_held, is_unflushed;
	char frozen[CHAIN_TEXT_BYTES], memory[CHAIN_TEXT_BYTES]; /* as the helper has them */
};

struct slumber {
	bool has_tasks;	 /* so they are not to be taken from the checkpoint */
	bool has_failed; /* to wake, in this turn of the loop */
	bool has_news;	 /* the tasks are no longer as the checkpoint has them */
	bool is_wanted;	 /* and were so before it had fallen asleep */
	uint64_t demands;
	struct monitor_config held;
};

struct idle {
	uint64_t since_ns, sampled_ns, cpu_ms, sent_bytes;
};

struct usage {
	uint64_t count, sampled_ns, cpu_ms, traffic_bytes;
	bool is_idle;
};

struct sandbox {
	struct directory directory;
	struct record record;
	struct events events;
	struct clients clients;
	struct tasks tasks;
	struct job job;
	struct saving saving;
	struct slumber slumber;
	struct idle idle;
	struct usage usage;
	struct inputs inputs;
	struct lost_writes lost_writes;
	struct guest *guest; /* NULL while there is none */

	bool one_shot;
	enum goal goal;
	bool removes_volumes;
	/* Of the last guest. */
	enum guest_end end;
	struct outcome ending;
	struct reply console;

	/* What the record says of these is taken from here. */
	char cgroup[PATH_MAX], vsock_file[2 * PATH_MAX], reason[1024];
	char top[CHAIN_FILE_BYTES], frozen[CHAIN_TEXT_BYTES], memory[CHAIN_TEXT_BYTES],
		moved_to[256], rootfs_digest[FINGERPRINT_BYTES];
	uint64_t save_retry_ns; /* CLOCK_NEVER unless the stored record is behind */
	int expiry_timer;

	struct network network;
};

/* sandbox.c: serves the sandbox that REQUEST names or makes, for as long as it needs that. */
void sandbox_serve(struct request *request);

/* lifecycle.c */

/* Claims the name of a new sandbox, whose record has been drafted. */
int lifecycle_claim(struct sandbox *sandbox, struct error *err);

/* Takes over where the last supervisor left off. Returns 1, or 0 if that is still there. */
int lifecycle_adopt(struct sandbox *sandbox, const char *name, struct error *err);

/*
 * A boot has two steps, so that a mistake leaves no log. SAVED may be NULL, and CONSOLE is as for
 * guest_build().
 */
int lifecycle_plan(struct sandbox *sandbox, bool has_agent, const struct checkpoint *saved,
		   const int console[2], struct error *err);
int lifecycle_boot(struct sandbox *sandbox, struct error *err);

/* Before either, takes the secrets and proxies from the request for the boot. */
int lifecycle_draw_terms(struct sandbox *sandbox, const struct request *request,
			 const char *authority, struct error *err);

/* Both steps, for a lasting sandbox. If they fail, it is as it was. */
int lifecycle_boot_again(struct sandbox *sandbox, const struct checkpoint *saved,
			 struct error *err);

/* Ends the guest's monitor, and no more. */
void lifecycle_drop_guest(struct sandbox *sandbox);

/* Opens the socket and the log, if that has failed before. */
int lifecycle_reopen(struct sandbox *sandbox, struct error *err);

int lifecycle_start(struct sandbox *sandbox, const struct request *request, struct error *err);

/* From now on the sandbox is lasting. */
int lifecycle_commit(struct sandbox *sandbox, struct error *err);

/* The record's CPU quota, or its expiry, has changed. */
int lifecycle_apply_quota(struct sandbox *sandbox, struct error *err);
void lifecycle_set_timer(const struct sandbox *sandbox);

/* WHY is what the tasks that this cuts short are told. */
void lifecycle_stop(struct sandbox *sandbox, uint64_t grace_ms, const char *why);

/* A guest that writes to other disks than its root first gets to leave them clean. */
void lifecycle_remove(struct sandbox *sandbox, struct outcome why);

/* The error for writes that are lost and were wanted, or NULL. */
static inline const struct outcome *lifecycle_loss(const struct sandbox *sandbox)
{
	return lost_writes_error(&sandbox->lost_writes,
				 sandbox->one_shot || sandbox->goal != GOAL_REMOVE);
}

/* Acts on the TTL, and on what has become of the guest. */
void lifecycle_advance(struct sandbox *sandbox);

/* Removes what the last guest had outside the sandbox's directory. */
int lifecycle_clean_outside(struct sandbox *sandbox, struct error *err);

/* lifecycle_erase.c: the removal itself, once there is no guest. */
int lifecycle_erase(struct sandbox *sandbox, struct error *err);

/* lifecycle_record.c */

/* From a record that has just been drafted or loaded. */
void lifecycle_take_texts(struct sandbox *sandbox);

int lifecycle_save(struct sandbox *sandbox, struct error *err);

/* For a sandbox that has come to rest. Those who wait in this way hear of a failure. */
void lifecycle_sync_log(struct sandbox *sandbox, enum client_wait wait);

/* What has happened has happened, whether or not it can be written down. */
void lifecycle_enter_state(struct sandbox *sandbox, enum vmm_state state, const char *reason);

/* Removes the layers and the checkpoint that the sandbox no longer needs. */
void lifecycle_sweep(struct sandbox *sandbox);

/* update.c: all of CHANGES, or none. */
int update_sandbox(struct sandbox *sandbox, const struct vmm_config *changes, struct error *err);

/* saving*.c. REQUEST is NULL for a sleep that nobody has asked for. */
int saving_begin(struct sandbox *sandbox, struct request *request, struct error *err);
void saving_watch(struct saving *saving, struct pollset *set);
void saving_pump(struct sandbox *sandbox);

/* Gives up any that is under way. The guest goes on, unless it may be running on another host. */
void saving_cancel(struct sandbox *sandbox, const char *why);

static inline bool saving_is_on(const struct saving *saving)
{
	return saving->helper.socket >= 0;
}

/* Whether the guest is about to go, so that what it began now would be lost. */
static inline bool saving_takes_guest(const struct saving *saving)
{
	return saving_is_on(saving) &&
	       (saving->kind == ORDER_SLEEP ||
		(saving->kind == ORDER_MIGRATE && saving->phase != SAVING_AHEAD));
}

/* freeze.c: for a guest that is paused, or none. FROZEN holds what the frozen layers do now. */
int freeze_top(struct sandbox *sandbox, const char *frozen, struct error *err);

/* sleep.c */

static inline bool sleep_is_on(const struct sandbox *sandbox)
{
	return !sandbox->guest && sandbox->record.state == VMM_STATE_SLEEPING;
}

/* It must not wake while its disk is being frozen for a diff. */
static inline bool sleep_is_held(const struct sandbox *sandbox)
{
	return sleep_is_on(sandbox) && saving_is_on(&sandbox->saving);
}

/* The guest is paused, and its checkpoint is whole. */
int sleep_begin(struct sandbox *sandbox, struct error *err);

/* For a sandbox that is found asleep, or has failed to wake. */
void sleep_go_on(struct sandbox *sandbox);

/* REQUEST may bring secrets, or be NULL. */
int sleep_wake(struct sandbox *sandbox, const struct request *request, struct error *err);

/* Wakes it if a port or a command needs the guest. */
void sleep_pump(struct sandbox *sandbox);

/* As tasks_list(). */
int sleep_list_tasks(struct sandbox *sandbox, char **text, size_t *size, struct error *err);

/* It is now stopped, as if the guest had been switched off. */
void sleep_discard(struct sandbox *sandbox, const char *why);

/* idle.c */
void idle_watch(const struct sandbox *sandbox, struct pollset *set);
void idle_pump(struct sandbox *sandbox);

/* usage.c: a sample is taken if it is due, or if it IS_LAST of this guest. */
void usage_watch(const struct sandbox *sandbox, struct pollset *set);
void usage_sample(struct sandbox *sandbox, bool is_last);

/* Of a sandbox with no guest, only the disk is measured. */
void usage_measure(const struct sandbox *sandbox, struct vmm_stats *stats);

/* evidence.c: once the monitor has gone. DRAFT is the caller's, among the snapshots. */
int evidence_leave_root(struct sandbox *sandbox, const char *draft, struct error *err);

/* job.c */
int job_begin(struct sandbox *sandbox, struct request *request, struct error *err);
void job_watch(struct job *job, struct pollset *set);
void job_pump(struct sandbox *sandbox);
void job_obey(struct sandbox *sandbox, const struct order *order);

/* Ends the job, and the sandbox with it. */
void job_conclude(struct sandbox *sandbox, struct outcome outcome);

/* Likewise, but a run first makes its copies. */
void job_end_early(struct sandbox *sandbox, struct outcome outcome);

/*
 * job_interrupt.c: for all that would end the sandbox. Returns true if it is a run that has copies
 * to make first, and which will then remove it. Its commands are killed after GRACE_MS.
 * Of several calls, the one whose grace ends first counts.
 */
bool job_interrupt(struct sandbox *sandbox, uint64_t grace_ms, struct outcome why);

/* Whether it has been interrupted, and the time has come to kill its commands. */
bool job_is_past_grace(const struct job *job);

/* From then on, in each turn: kills the commands, and limits the copies. */
void job_enforce_interruption(struct sandbox *sandbox);

/* clients.c */

/* Takes SOCKET. NULL if there is no memory. */
struct client *clients_add(struct clients *clients, int socket);

void clients_watch(struct sandbox *sandbox, struct pollset *set);
void clients_hear(struct sandbox *sandbox);

/* Answers those whose wait is over, and drops those who are done. */
void clients_answer(struct sandbox *sandbox);

/* Answers all that are left, when the sandbox has been removed or could not be. */
void clients_dismiss(struct sandbox *sandbox, int result, const struct error *err);

/* A reply that is not the last, for all who wait in this way. */
void clients_tell(struct sandbox *sandbox, enum client_wait wait, enum reply_kind kind,
		  uint64_t value, const char *text);

/* The final reply for all who wait in this way. FD may be -1. */
void clients_conclude(struct sandbox *sandbox, enum client_wait wait, int result, int fd,
		      const struct error *err);

bool clients_have(const struct clients *clients, enum client_wait wait);

void client_follow(struct client *client, enum client_wait wait, struct task *task);

/* It has succeeded unless it fails, or has set what its client waits for. */
typedef int order_fn(struct sandbox *sandbox, struct client *client, struct request *request,
		     struct error *err);

order_fn orders_exec, orders_attach, orders_feed, orders_signal; /* orders_task.c */

/* orders.c: answers the request, or sets what its client waits for. */
void orders_obey(struct sandbox *sandbox, struct client *client, struct request *request);

/* Tries again those that have been put off. Returns whether any is over that now. */
bool orders_resume(struct sandbox *sandbox);
