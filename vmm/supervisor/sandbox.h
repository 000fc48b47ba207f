/*
 * All that a supervisor knows of its sandbox, and the parts that work on it:
 *
 *   sandbox.c    the event loop
 *   lifecycle.c  moves the sandbox toward its goal, and keeps the record true
 *   job.c        what the caller of vmm_run() or vmm_create() is waiting for
 *   clients.c    connections, and the answers that they wait for
 *   orders.c     what each request does
 *   update.c     a change to its options
 */
#pragma once

#include "copies.h"
#include "directory.h"
#include "guest.h"
#include "helper.h"
#include "network/network.h"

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
	WAIT_KILLED,
	WAIT_NOTHING, /* it has had its last report */
};

struct client {
	int socket, done;
	bool ready;
	enum client_wait wait;
	struct task *task;

	/* While it is attached. */
	struct backlog_reader readers[2];
	int input;
	bool input_ready, input_blocked;
};

struct clients {
	bool has_caller;
	uint64_t pause_until_ns;
	size_t count;
	struct client *items[SANDBOX_MAX_CLIENTS];
};

struct job {
	struct request *request; /* NULL if there is no job, or it is over */
	struct task *task;
	uint64_t deadline_ns;
	struct copies copies;
	struct helper copier;
	bool has_report, awaits_shutdown;
	bool has_acted; /* on the guest or the task, whose turn has passed */
	struct outcome copy_failure, outcome;
};

struct sandbox {
	struct directory directory;
	struct record record;
	struct events events;
	struct clients clients;
	struct tasks tasks;
	struct job job;
	struct guest *guest; /* NULL while there is none */

	bool one_shot;
	enum goal goal;
	bool removes_volumes;
	/* Of the last guest. */
	enum guest_end end;
	struct outcome ending;
	struct report console;

	/* What the record says of these is taken from here. */
	char cgroup[PATH_MAX], vsock_file[2 * PATH_MAX], reason[1024];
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

/* A boot has two steps, so that a mistake leaves no log. CONSOLE is as for guest_start(). */
int lifecycle_plan(struct sandbox *sandbox, bool has_agent, struct error *err);
int lifecycle_boot(struct sandbox *sandbox, const int console[2], struct error *err);

/* Before either, takes the secrets and proxies from the request for the boot. */
int lifecycle_draw_terms(struct sandbox *sandbox, const struct request *request, struct error *err);

int lifecycle_start(struct sandbox *sandbox, const struct request *request, struct error *err);

/* From now on the sandbox is lasting. */
int lifecycle_commit(struct sandbox *sandbox, struct error *err);

int lifecycle_save(struct sandbox *sandbox, struct error *err);

/* The record's CPU quota, or its expiry, has changed. */
int lifecycle_apply_quota(struct sandbox *sandbox, struct error *err);
void lifecycle_set_timer(const struct sandbox *sandbox);

/* WHY is what the tasks that this cuts short are told. */
void lifecycle_stop(struct sandbox *sandbox, uint64_t grace_ms, const char *why);

/* A guest that writes to other disks than its root gets PATIENCE_MS to leave them clean. */
void lifecycle_remove(struct sandbox *sandbox, uint64_t patience_ms, struct outcome why);

/* Acts on the TTL, and on what has become of the guest. */
void lifecycle_advance(struct sandbox *sandbox);

/* The removal itself, once there is no guest. */
int lifecycle_erase(struct sandbox *sandbox, struct error *err);

/* update.c: all of CHANGES, or none. */
int update_sandbox(struct sandbox *sandbox, const struct vmm_config *changes, struct error *err);

/* job.c */
int job_begin(struct sandbox *sandbox, struct request *request, struct error *err);
void job_watch(struct job *job, struct pollset *set);
void job_pump(struct sandbox *sandbox);
void job_obey(struct sandbox *sandbox, const struct order *order);

/* Ends the job, and the sandbox with it. */
void job_conclude(struct sandbox *sandbox, struct outcome outcome);

/* clients.c */

/* Takes SOCKET. NULL if there is no memory. */
struct client *clients_add(struct clients *clients, int socket);

void clients_watch(struct sandbox *sandbox, struct pollset *set);
void clients_hear(struct sandbox *sandbox);

/* Answers those whose wait is over, and drops those who are done. */
void clients_answer(struct sandbox *sandbox);

/* Answers all that are left, when the sandbox has been removed or could not be. */
void clients_dismiss(struct sandbox *sandbox, int result, const struct error *err);

/* A report that is not the last, for all who wait in this way. */
void clients_tell(struct sandbox *sandbox, enum client_wait wait, enum report_kind kind,
		  uint64_t value, const char *text);

void client_follow(struct client *client, enum client_wait wait, struct task *task);

/* orders.c: answers the request, or sets what its client waits for. */
void orders_obey(struct sandbox *sandbox, struct client *client, struct request *request);
