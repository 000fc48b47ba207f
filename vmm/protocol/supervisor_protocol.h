/* The requests that vmm-supervisor serves. request.h says how they travel. */
#pragma once

#include "config.h"
#include "request.h"

extern const struct request_type *const supervisor_request_types[];

/* The descriptors of a request that starts or follows a task. */
struct task_fds {
	int stdio[3];
	int done; /* It is closed after the final reply. */
};

#define TASK_FDS_NONE ((struct task_fds){ { -1, -1, -1 }, -1 })

/* Takes `done` from a request that has a struct task_fds. For any other, returns -1. */
int supervisor_request_take_done(struct request request);

/*
 * Each of these is given to a new supervisor.
 */

/* Replies with findings, and then with the status 1 if the host can boot a guest. */
struct examine_host_request {
};

struct make_volume_request {
	const char *name;
	uint64_t size_bytes;
};

/* Boots one of our kernels on this machine, and saves it in the cache. It has no reply. */
struct cache_kernel_request {
	const char *kernel, *command_line;
	uint64_t cpus, memory_bytes, disks;
	uint64_t read_only_disks; /* It has a bit for each. */
	struct {
		int directory, lock;
	} fds;
};

struct run_request {
	struct vmm_config config;
	struct vmm_command command;
	const char *evidence_draft; /* The draft among the snapshots that is to get the root. */
	struct task_fds fds;
};

struct create_request {
	struct vmm_config config;
	struct vmm_command command; /* The defaults for its commands. */
	uint64_t is_for_build;	    /* It never becomes persistent, and it boots no init. */
};

/* Starts a spare (pool.h). The final reply comes when it is ready, and nobody need wait for it. */
struct spare_request {
	const char *pool;
	uint64_t slot;
	struct {
		int directory, lock;
	} fds;
};

/* The config and the command have only what differs from the parent. */
struct fork_request {
	struct vmm_config config;
	struct vmm_command command;
	struct {
		int checkpoint_directory;
	} fds;
};

/* snapshot_protocol.h has the steps that follow. */
struct incoming_migration_request {
	const char *const *host_environment;
	struct {
		int checkpoint_directory;
	} fds;
};

extern const struct request_type examine_host_request_type, make_volume_request_type,
	cache_kernel_request_type, run_request_type, create_request_type, spare_request_type,
	fork_request_type, incoming_migration_request_type;

/*
 * The rest are for the supervisor of a sandbox that exists, or for a new one that takes its place.
 * Each begins with the sandbox that it is for.
 */

struct sandbox_address {
	const char *name;
	const char *id; /* If it is set, a later sandbox with the same name refuses the request. */
};

static inline const struct sandbox_address *request_address(struct request request)
{
	return request.body;
}

/* Does only what any new supervisor does. The status is 1 if that removes the sandbox. */
struct check_request {
	struct sandbox_address to;
};

/*
 * Asks a spare to become a run or a creation. After REPLY_ACCEPTED it replies REPLY_ELSEWHERE, or
 * else as a new supervisor would to that request. It has no address, since any spare will do.
 */
struct claim_request {
	struct sandbox_address to;
	struct vmm_config config;
	struct vmm_command command;
	uint64_t is_run;
	/* A new supervisor would inherit these. The first is from pool_describe_context(). */
	const char *context, *directory;
	uint64_t umask;
	struct task_fds fds;
};

extern const struct request_type claim_request_type;

/* Boots a stopped sandbox, or wakes one that sleeps. */
struct start_request {
	struct sandbox_address to;
	const char *const *host_environment;
	uint64_t flags; /* As for vmm_wake(). */
};

struct stop_request {
	struct sandbox_address to;
	uint64_t grace_ms;
};

struct update_request {
	struct sandbox_address to;
	struct vmm_config config; /* The changes, without a name. */
};

struct remove_request {
	struct sandbox_address to;
	uint64_t flags; /* As for vmm_remove(). */
};

/* The reply is REPLY_STARTED. The sandbox is removed when the connection closes. */
struct tether_request {
	struct sandbox_address to;
};

/* The final reply brings a file with stats_fields. */
struct stats_request {
	struct sandbox_address to;
};

/* From the supervisor of the sandbox CALLER, on the private NETWORK. */
struct connect_request {
	struct sandbox_address to;
	const char *network, *caller;
	uint64_t protocol, port;
	struct {
		int flow, reset_flag;
	} fds;
};

/* Flags of a snapshot, beside the public ones. */
#define SNAPSHOT_FOR_FORK 0x100 /* The final reply brings a file with inheritance_fields. */
#define SNAPSHOT_FOR_DIFF 0x200 /* It is only to be compared, so any sandbox will do. */

struct snapshot_request {
	struct sandbox_address to;
	const char *draft; /* The directory among the snapshots that is to be filled. */
	const char *name;  /* For the log: the snapshot's name, or those of a fork's children. */
	uint64_t flags;
};

struct sleep_request {
	struct sandbox_address to;
};

struct migrate_request {
	struct sandbox_address to;
	const char *destination;
	const char *tap, *rootfs; /* What these are called on the other host, if that differs. */
	struct {
		int link;
	} fds;
};

extern const struct request_type check_request_type, start_request_type, stop_request_type,
	update_request_type, remove_request_type, tether_request_type, stats_request_type,
	connect_request_type, snapshot_request_type, sleep_request_type, migrate_request_type;

/*
 * These start a task, or are about one. REPLY_STARTED gives the id of a new one.
 */

struct exec_request {
	struct sandbox_address to;
	struct vmm_command command;
	struct task_fds fds;
};

struct exec_background_request {
	struct sandbox_address to;
	struct vmm_command command;
};

/* Starts a background command and attaches to it in one step. */
struct exec_attached_request {
	struct sandbox_address to;
	struct vmm_command command;
	struct task_fds fds;
};

struct attach_request {
	struct sandbox_address to;
	uint64_t task;
	struct task_fds fds;
};

struct feed_request {
	struct sandbox_address to;
	uint64_t task;
	uint64_t flags; /* As for vmm_feed(). */
	struct task_fds fds;
};

struct signal_request {
	struct sandbox_address to;
	uint64_t task, signal;
};

/* The final reply brings a file with task_info_fields for each task. */
struct list_tasks_request {
	struct sandbox_address to;
};

/* The destination has no hard links, so each name of a file is to bring its contents. */
#define COPY_PLAIN 0x4000

/*
 * There is a type for each direction. The request goes to vmm-copy first, with no descriptors, and
 * that passes it on to the supervisor.
 */
struct copy_request {
	struct sandbox_address to;
	struct vmm_copy copy;
	uint64_t jail, flags;
	struct task_fds fds;
};

#define COPY_RESULT_MAX_LINES 256

enum copy_cause {
	COPY_OTHER_CAUSE,
	COPY_OVER_LIMIT,
	COPY_VIOLATION, /* The unpacker made a forbidden system call. */
	COPY_CHECKER_VIOLATION,
};

/* From vmm-copy, for the log: what a copy held, or why it was not all delivered. */
struct copy_result_request {
	struct sandbox_address to;
	uint64_t task;
	struct copy_contents {
		uint64_t files, bytes;
		const char *digest;
		const char *const *lines; /* "SHA256 SIZE PATH" for each of the first files. */
		const char *failure;	  /* If this is set, only the cause is set beside it. */
		uint64_t cause;
	} contents;
};

struct file_request {
	struct sandbox_address to;
	struct vmm_file_options file;
	struct task_fds fds;
};

struct dial_request {
	struct sandbox_address to;
	uint64_t port;
	struct task_fds fds;
};

struct arrange_request {
	struct sandbox_address to;
	const char *const *mounts; /* Their paths, for the log. */
	uint64_t timeout_ms;
	struct task_fds fds;
};

extern const struct request_type exec_request_type, exec_background_request_type,
	exec_attached_request_type, attach_request_type, feed_request_type, signal_request_type,
	list_tasks_request_type, copy_in_request_type, copy_out_request_type,
	copy_result_request_type, file_request_type, dial_request_type, arrange_request_type;

/* The tables of the files that some final replies bring. The last is of a struct vmm_config. */
extern const struct field stats_fields[], task_info_fields[], inheritance_fields[];
