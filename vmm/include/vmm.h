/*
 * libvmm runs commands in jailed microVMs.
 *
 * The library starts a supervisor process for each sandbox. It never forks the caller, installs a
 * signal handler, prints or exits. It keeps all its state under $VMM_HOME, or else under
 * $XDG_STATE_HOME/vmm. Every program that uses that directory sees the same sandboxes.
 *
 * A call that can fail returns 0, or -1 after filling its struct vmm_error, which may be NULL.
 *
 * A struct that has a `size` may grow in later releases. Zero it, and set `size` to its sizeof.
 * Zero or NULL asks for a member's default. A uint64_t that is described as a switch is on if it is
 * not 0. Lists end with NULL. Members that end in _at_ms count from 1970, and are 0 if not set.
 *
 * Any thread may make any call, and threads may share a struct vmm_sandbox. A struct vmm_task is
 * for one thread at a time, except where it says otherwise. A callback runs in the thread that
 * made the call, and its arguments are valid only until it returns.
 */
#ifndef VMM_H
#define VMM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the library's version, such as "0.1.0". */
const char *vmm_version(void);

/* ---- Errors and messages ---- */

enum vmm_error_code {
	VMM_ERROR_INVALID = 1, /* An option is wrong, or a file that one names. */
	VMM_ERROR_HOST,	       /* This host lacks something, or has run out of it. */
	VMM_ERROR_GUEST,       /* The guest crashed, ended early or broke the protocol. */
	VMM_ERROR_INTERNAL,    /* One of vmm's own processes died, or does not answer. */
	VMM_ERROR_NOT_FOUND,   /* No sandbox, image, task or the like has that name or id. */
	VMM_ERROR_EXISTS,      /* The name is taken. */
	VMM_ERROR_STATE,       /* The sandbox does not run, or the image or volume is in use. */
	VMM_ERROR_TIMEOUT,     /* A copy or a build has passed its time limit. */
	VMM_ERROR_CANNOT_RUN,  /* A background command cannot be executed, as with status 126. */
	VMM_ERROR_NO_COMMAND,  /* A background command is not found, as with status 127. */
	/* The guest reports the next three, for a struct vmm_file. */
	VMM_ERROR_NO_FILE, /* There is no such file. A diff gives this for a missing path too. */
	VMM_ERROR_DENIED,  /* The user may not do that to the file. */
	VMM_ERROR_NO_ROOM, /* The guest's disk is full. */
};

/* Like every warning and reason from the library, the message is one line and safe to print. */
struct vmm_error {
	enum vmm_error_code code;
	char message[2044];
};

/*
 * Messages name options and calls as this header does. A program or a binding whose users know
 * other names gives them here, before any other call. Each item has the vmm program's spelling and
 * then yours, as in "--net-rate=net_rate" or "vmm rm=remove". What the list leaves out is spelt as
 * in the vmm program. With NULL, that spelling is kept in backquotes. The list is not copied.
 */
void vmm_set_names(const char *const *names);

/* Receives a warning, which does not make the call fail. */
typedef void vmm_warn_fn(void *context, const char *message);

/* Is called a few times a second during long work. TOTAL_BYTES is 0 if it is not known. */
typedef void vmm_progress_fn(void *context, const char *activity, uint64_t done_bytes,
			     uint64_t total_bytes);

/* ---- Options ---- */

/* Lifts a limit, even one that is there by default. */
#define VMM_UNLIMITED UINT64_MAX

/* What to do if the host cannot give a layer of the jail. */
enum vmm_jail {
	VMM_JAIL_BEST,	 /* Warn, and run without that layer. */
	VMM_JAIL_STRICT, /* Refuse to run. */
};

/*
 * The options of a sandbox. New members go at the end, so related ones are not always adjacent:
 *
 *   The root      image, rootfs, from or pool; read_only, disk_bytes
 *   The machine   cpus, memory_bytes, kernel, initrd, append, boot, init, cloud_init
 *   Files         disks, volumes, copy_in, copy_out, copy_limit_bytes, copy_verbatim
 *   The network   allow, deny, ceiling, secrets, publish, network; or tap, ip, gateway; vsock
 *   Limits        ttl_ms, idle_ms, pids, cpu_quota_percent, disk_bytes_per_s, net_bytes_per_s,
 *                 boot_timeout_ms, agent_timeout_ms
 *   Evidence      log_bytes, audit_sinks, evidence
 */
struct vmm_config {
	size_t size;

	/* -- The machine -- */

	/*
	 * The kernel is a vmlinux or bzImage, or "full". The image's, or "stripped", is the
	 * default.
	 */
	const char *kernel;
	const char *initrd; /* This initramfs is loaded too. It is the root if there is no other. */
	const char *append; /* This is added to the kernel's command line. */
	const char *rootfs; /* This raw disk image is the root. It is never written. */
	const char *const *disks; /* Each is "FILE", which is written in place, or "FILE:ro". */
	uint64_t cpus;		  /* The guest has this many vCPUs. The default is 1. */
	uint64_t memory_bytes;	  /* This is rounded up to a whole MiB. The default is 512 MiB. */

	/* -- Connections that bypass the gateway -- */

	const char *vsock; /* A Unix socket is made here, for connections to and from the guest. */
	const char *tap;   /* The guest's NIC is put on this existing TAP interface. */
	const char *ip;	   /* The guest has this IPv4 address on the TAP, as "ADDRESS/LENGTH". */
	const char *gateway; /* The guest's default route on the TAP leads to this address. */

	/* -- Starting -- */

	uint64_t jail; /* This is an enum vmm_jail. */
	/* The start fails if no command can run after this long. The default is two minutes. */
	uint64_t boot_timeout_ms;
	vmm_warn_fn *warn;  /* It is called from within the calls on the sandbox and its tasks. */
	void *warn_context; /* This is passed to `warn` and `progress`. */

	/* -- Identity -- */

	/* The name has up to 63 letters, digits, '_', '.' and '-'. By default one is made up. */
	const char *name;
	const char *const *labels; /* Each is "KEY=VALUE". */

	/* -- Files -- */

	const char *const *volumes; /* Each is "NAME:PATH" or "NAME:PATH:ro". */
	const char *const *copy_in; /* Each "HOST:GUEST" is copied in after the first boot. */
	/* Each "GUEST:HOST" is copied out after vmm_run()'s command. */
	const char *const *copy_out;
	uint64_t copy_limit_bytes; /* Each copy out may bring this much. The default is 4 GiB. */
	/* This switch makes the root read-only, with /tmp and /run in memory. */
	uint64_t read_only;
	uint64_t disk_bytes; /* The root's file system grows to this. An image's grows by 8 GiB. */

	/* -- Limits. Those that name no default are off. -- */

	uint64_t ttl_ms; /* The sandbox is removed this long from now. */
	uint64_t pids;	 /* All commands together may have this many. The guest enforces it. */
	uint64_t cpu_quota_percent; /* The sandbox may use this share of one host CPU. */
	uint64_t disk_bytes_per_s;  /* All disks together are limited to this rate. */
	uint64_t net_bytes_per_s;   /* The network is limited to this rate in each direction. */
	/* A log of this size takes no more events from the guest. The default is 32 MiB. */
	uint64_t log_bytes;
	/* A guest that is silent for this long is ended. The default is 30 s. */
	uint64_t agent_timeout_ms;

	/* -- Images -- */

	const char *image; /* This is the root, in place of `rootfs`. It is pulled if missing. */
	/* This replaces the image's entry point and drops its arguments. "" means none. */
	const char *entrypoint;
	uint64_t init; /* This switch boots the root's own init, with the agent beside it. */
	const char *cloud_init; /* This #cloud-config of up to 1 MiB is applied. It sets `init`. */
	vmm_progress_fn *progress; /* It is called while the image is pulled. */

	/* -- The gateway, which any of the next five turns on. "none" in a list empties it. -- */

	/* Each rule is "HOST[:PORTS][/udp]", where HOST is a name, *.suffix, range or "public". */
	const char *const *allow;
	const char *const *deny;    /* These rules win. One that names no port covers all ports. */
	const char *const *secrets; /* Each is "VARIABLE@HOST[:PORT]", and allows that host too. */
	/* Each is "[ADDRESS:]HOST_PORT:GUEST_PORT". The default address is 127.0.0.1. */
	const char *const *publish;
	const char *network; /* Sandboxes with the same network reach each other by name. */
	/*
	 * Secrets, proxies and certificate authorities are looked up among these "NAME=VALUE"
	 * before the caller's environment. They are never stored.
	 */
	const char *const *host_environment;

	/* -- Snapshots and sleep -- */

	/*
	 * The sandbox starts from this snapshot, in place of `image` and `rootfs`. It inherits the
	 * machine and the defaults for commands, but no network, label or limit.
	 */
	const char *from;
	uint64_t idle_ms; /* If this is set, the sandbox sleeps once it has been idle this long. */

	/* -- Evidence -- */

	/* The log's records also go to each "file:PATH", "unix:PATH", "syslog" or "syslog:PATH". */
	const char *const *audit_sinks;
	/* After vmm_run(), vmm_task_wait() fills this new or empty directory. */
	const char *evidence;

	/* -- Later additions -- */

	/*
	 * These rules, written as in `allow`, bound what somebody else may put there. A connection
	 * then needs a rule in each list, and only this one opens an internal address. An update
	 * replaces the list.
	 */
	const char *const *ceiling;
	/* This switch is `verbatim` of struct vmm_copy, for `copy_out` and `evidence`. */
	uint64_t copy_verbatim;
	/* "full" boots the kernel. With "cached", the default, one of ours resumes if it can. */
	const char *boot;
	/*
	 * The sandbox comes from this pool, which gives it the root, the machine and defaults for
	 * the other options. Lists are added to the pool's. If no sandbox is ready, one is started.
	 */
	const char *pool;
};

struct vmm_command {
	size_t size;
	/* For vmm_run(), these follow an image's entry point. See vmm_task_has_console(). */
	const char *const *arguments;
	/* Each is "NAME=VALUE". None is inherited from the caller. */
	const char *const *environment;
	const char *directory; /* The command starts here. The default is "/". */
	const char *user;      /* This is "USER[:GROUP]", by name or number. The default is root. */
	uint64_t timeout_ms;   /* If set, this limits the time from the call to the last output. */
	/* If both are set, the command gets a terminal, and all its output is on stream 1. */
	uint64_t rows, columns;
	uint64_t output_bytes; /* If set, it is killed once its two streams together pass this. */
	uint64_t keep_input;   /* This switch lets a background command read from vmm_attach(). */

	/*
	 * These set up the process as a container runtime would. Numbers are written as in C.
	 *
	 *   rlimit=RESOURCE,SOFT,HARD   groups=GID,...   umask=MASK   no-new-privileges
	 *   capabilities=BOUNDING,EFFECTIVE,PERMITTED,INHERITABLE,AMBIENT, each a set of bits
	 *   namespace=new    It is PID 1 of a new namespace, and signals go to it alone.
	 *   namespace=join   It joins the latest such namespace, if there has been one.
	 */
	const char *const *attributes;
};

/* ---- Tasks: commands that the caller follows ---- */

struct vmm_task;

/*
 * Checks everything, starts a sandbox for COMMAND, and returns as its guest begins to boot. The
 * sandbox is removed when the command ends, the task is freed or the caller dies.
 */
int vmm_run(const struct vmm_config *config, const struct vmm_command *command,
	    struct vmm_task **started, struct vmm_error *error);

/*
 * Hands over the pipe for stream 0, 1 or 2, or returns -1 if it has been taken. Close it when done:
 * that ends the input, or gives the command SIGPIPE. A task waits for its output to be read.
 */
int vmm_task_take_stream(struct vmm_task *task, int stream);

/*
 * Returns true if neither the caller nor the image gave vmm_run() a command. Then the root's init
 * boots, and the streams are its console.
 */
bool vmm_task_has_console(const struct vmm_task *task);

/* Returns the task's id within its sandbox, as vmm_list_tasks() and the log give it. */
uint64_t vmm_task_id(const struct vmm_task *task);

/* Returns a descriptor that is readable once vmm_task_wait() would not block. Only poll it. */
int vmm_task_fd(const struct vmm_task *task);

/*
 * These three are safe in any thread and in a signal handler. They do nothing once the task is
 * over. A signal goes to the command's process group. While there is no command to take it, one
 * that would end a process ends the task. vmm_task_kill() always does, with all its processes.
 */
void vmm_task_signal(struct vmm_task *task, int number);
void vmm_task_resize(struct vmm_task *task, uint16_t rows, uint16_t columns);
void vmm_task_kill(struct vmm_task *task);

struct vmm_timing {
	const char *name;
	uint64_t monotonic_ns; /* The step was done at this time, by CLOCK_MONOTONIC. */
};

/* How a task ended. What it points to is valid until the task is freed. */
struct vmm_result {
	size_t size;
	/*
	 * This is the command's exit status, or 128 + N after signal N, or 124 on a timeout, or 125
	 * to 127 if it never ran.
	 */
	int status;
	bool timed_out;
	const char *reason;  /* This line explains a status that is not the command's, or is "". */
	const char *console; /* These are its last lines if they may explain an error, or "". */
	const struct vmm_timing *timings;
	size_t timing_count;
	/* The guest reports these counts, for all of itself while the command ran. */
	uint64_t oom_kills, refused_forks;
};

/*
 * Returns when the task is over and, after vmm_run(), its sandbox is gone. RESULT is filled on
 * failure too, with status 125.
 */
int vmm_task_wait(struct vmm_task *task, struct vmm_result *result, struct vmm_error *error);

/* Kills the command if it still runs, unless it is in the background. TASK may be NULL. */
void vmm_task_free(struct vmm_task *task);

/* ---- Persistent sandboxes ---- */

/* A handle stands for one sandbox, and never for a later one of the same name. */
struct vmm_sandbox;

/*
 * Returns when the sandbox can run a command. It then outlives the caller. DEFAULTS may be NULL;
 * its environment, directory, user and output_bytes hold for each command that has no others.
 */
int vmm_create(const struct vmm_config *config, const struct vmm_command *defaults,
	       struct vmm_sandbox **created, struct vmm_error *error);

/* Makes a handle for an existing sandbox. WARN may be NULL. */
int vmm_open(const char *name, vmm_warn_fn *warn, void *warn_context, struct vmm_sandbox **opened,
	     struct vmm_error *error);

/* Frees the handle, which may be NULL. The sandbox and its tasks go on. */
void vmm_close(struct vmm_sandbox *sandbox);

/* Boots or wakes the sandbox, unless it runs. Secrets and proxies come from the environment. */
int vmm_start(struct vmm_sandbox *sandbox, struct vmm_error *error);

/*
 * Sends SIGTERM to the guest's processes, waits up to GRACE_MS, and shuts it down. If a write to
 * one of its disks has been lost, that is an error, and the sandbox has stopped all the same.
 */
int vmm_stop(struct vmm_sandbox *sandbox, uint64_t grace_ms, struct vmm_error *error);

/*
 * Changes what CHANGES sets: labels, limits and the gateway's members at once, and cpus,
 * memory_bytes and disk_bytes from the next boot. To set any other member is an error.
 *
 * `rootfs` is where that file has moved to, and must hold the same bytes. Snapshots that were made
 * on those bytes, and whose own file has gone, follow.
 *
 * `allow` and `publish` take the place of the old lists. `deny` adds to its list, and so does
 * `secrets`, but for variables that it names again. Flows that are no longer allowed are ended.
 * The rules that secrets brought stay, unless `allow` is empty or has "none". If each rule of
 * `allow` starts with "+", they are added to the old list.
 */
int vmm_update(struct vmm_sandbox *sandbox, const struct vmm_config *changes,
	       struct vmm_error *error);

enum vmm_remove_flag {
	VMM_REMOVE_VOLUMES = 1, /* Remove its volumes too, unless another sandbox has them. */
};

/*
 * Ends the sandbox, removes all but its log, and checks that nothing is left. If a write to a
 * volume or to one of `disks` has been lost, that is an error, and the sandbox has gone all the
 * same.
 */
int vmm_remove(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error);

/* Sets *FD to a descriptor whose closing, as by the caller's death, removes the sandbox. */
int vmm_tether(struct vmm_sandbox *sandbox, int *fd, struct vmm_error *error);

/* Starts a command. Up to 128 may run in a sandbox at once. */
int vmm_exec(struct vmm_sandbox *sandbox, const struct vmm_command *command,
	     struct vmm_task **started, struct vmm_error *error);

/* Returns once the program has been loaded. The command outlives the caller. */
int vmm_exec_background(struct vmm_sandbox *sandbox, const struct vmm_command *command,
			uint64_t *id, struct vmm_error *error);

/* The task gives the last MiB of each of a background command's streams, and then the rest. */
int vmm_attach(struct vmm_sandbox *sandbox, uint64_t id, struct vmm_task **attached,
	       struct vmm_error *error);

/* Does vmm_exec_background() and vmm_attach() in one step, so that no output is missed. */
int vmm_exec_attached(struct vmm_sandbox *sandbox, const struct vmm_command *command,
		      struct vmm_task **attached, struct vmm_error *error);

enum vmm_feed_flag {
	VMM_FEED_LAST = 1, /* The command's input ends after this feed. */
};

/*
 * Sends input to a running command that has keep_input, and gives none of its output. The task
 * is over once its stream 0 has been closed and all of it has been taken, so feeds keep their
 * order.
 */
int vmm_feed(struct vmm_sandbox *sandbox, uint64_t id, unsigned flags, struct vmm_task **feeder,
	     struct vmm_error *error);

/*
 * Signals a command. SIGKILL ends all its processes, and waits for that. If it has ended already,
 * what it has left running is killed. Any other signal goes to its process group.
 */
int vmm_kill(struct vmm_sandbox *sandbox, uint64_t id, int signal, struct vmm_error *error);

struct vmm_task_info {
	size_t size;
	uint64_t id;
	const char *command; /* This is the start of its arguments, and is safe to print. */
	uint64_t background, terminal;
	uint64_t started_at_ms, ended_at_ms;
	uint64_t status; /* This is set once it has ended. */
};

typedef void vmm_task_fn(void *context, const struct vmm_task_info *task);

/* Lists the commands that run, and the last 128 background commands that have ended. */
int vmm_list_tasks(struct vmm_sandbox *sandbox, vmm_task_fn *found, void *context,
		   struct vmm_error *error);

/* ---- Copies ---- */

/* The paths follow the rules of `docker cp`. */
struct vmm_copy {
	size_t size;
	const char *source, *destination;
	const char *user; /* This user reads or writes in the guest. The default is root. */
	/* This limits what comes out, counting 4 KiB for each name. The default is 4 GiB. */
	uint64_t limit_bytes;
	uint64_t timeout_ms;	    /* If set, the copy fails after this long. */
	uint64_t make_parents;	    /* With this switch, a copy in makes its parent directories. */
	const char *const *exclude; /* These are patterns. A bare name matches at any depth. */
	/* With this switch, links and Git's control files come out as the guest has them. */
	uint64_t verbatim;
};

/* Either copy delivers all that it can. If that is not everything, it fails and names the rest. */
int vmm_copy_in(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error);

/*
 * Nothing lands outside the destination, or is a device or set-id, whatever the guest sends. A link
 * that leads out of the copy, and what would make Git run a program, are left out with a warning.
 */
int vmm_copy_out(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error);

/* ---- Single files and ports ---- */

/* These calls need no program in the guest, and each counts among its 128 commands. */

enum vmm_file_action {
	VMM_FILE_READ,
	VMM_FILE_WRITE, /* It makes the parent directories, as do MAKE_DIRECTORY and MOVE. */
	VMM_FILE_STAT,
	VMM_FILE_LIST,
	VMM_FILE_MAKE_DIRECTORY,
	VMM_FILE_MOVE,
	VMM_FILE_REMOVE, /* It removes a whole tree. A missing file is no error. */
	VMM_FILE_WATCH,	 /* It lasts until the directory is removed or the sandbox sleeps. */
};

struct vmm_file_options {
	size_t size;
	uint64_t action;  /* This is an enum vmm_file_action. */
	const char *path; /* It starts from the commands' directory. "~" is the user's home. */
	const char *destination; /* A move puts the file here. */
	const char *user;	 /* The default is the commands' user. */
	uint64_t offset;	 /* A read starts here. */
	uint64_t depth;		 /* A list or a watch goes this deep. The default is 1. */
	uint64_t timeout_ms;	 /* If set, this limits the whole action. */
	/* Once this socket's peer closes, a call that would wait fails with VMM_ERROR_TIMEOUT. */
	uint64_t cancel_socket;
};

enum vmm_change {
	VMM_CHANGE_NONE,
	VMM_CHANGE_CREATED, /* The file was created, or moved here. */
	VMM_CHANGE_WRITTEN,
	VMM_CHANGE_REMOVED,
	VMM_CHANGE_MOVED_AWAY,
	VMM_CHANGE_RESTAMPED, /* Its mode, owner or times have changed. */
};

/* The guest supplies all of this, so it may be false and is not safe to print. */
struct vmm_file_info {
	size_t size;
	const char *path; /* This is an absolute path. */
	const char *owner, *group;
	const char *link; /* This is the target of a symbolic link, or "". */
	/* These are the st_mode of the file and of a link's target, which is 0 if there is none. */
	uint64_t mode, target_mode;
	uint64_t uid, gid, size_bytes, modified_at_ms;
	uint64_t change; /* In a watch, this is an enum vmm_change. */
};

/* An action in progress. It is for one thread at a time. */
struct vmm_file;

/* Begins the action. Its result, and any error from the guest, come with the next calls. */
int vmm_file_open(struct vmm_sandbox *sandbox, const struct vmm_file_options *options,
		  struct vmm_file **opened, struct vmm_error *error);

/*
 * Gives first the file itself, unless it has been removed; then each entry of a list, or each
 * change; and then NULL. *INFO lasts until the next call. The first call completes a write.
 */
int vmm_file_next(struct vmm_file *file, const struct vmm_file_info **info,
		  struct vmm_error *error);

/* These transfer the file's contents. A read sets *SIZE to 0 at the end of the file. */
int vmm_file_read(struct vmm_file *file, void *data, size_t capacity, size_t *size,
		  struct vmm_error *error);
int vmm_file_write(struct vmm_file *file, const void *data, size_t size, struct vmm_error *error);

/* Returns a descriptor that is readable when the guest has sent more. Only poll it. */
int vmm_file_fd(const struct vmm_file *file);

/* Frees FILE. An incomplete write changes nothing, if its directory can be written. */
void vmm_file_close(struct vmm_file *file);

/*
 * The task's streams 0 and 1 are one TCP connection to this port on the guest's loopback, which
 * needs no network. If nothing listens there, its status is not 0. Sleep ends it.
 */
int vmm_dial(struct vmm_sandbox *sandbox, uint16_t port, struct vmm_task **started,
	     struct vmm_error *error);

/* ---- Setting a guest up as a container ---- */

enum vmm_mount_flag {
	VMM_MOUNT_READ_ONLY = 1,
	VMM_MOUNT_NO_EXEC = 2,
	VMM_MOUNT_NO_SUID = 4,
	VMM_MOUNT_EMPTY = 8, /* Take only the owner and the mode of the source directory. */
};

struct vmm_mount {
	size_t size;
	const char *path;
	/*
	 * This file or directory of the host's is copied in with its owners, and nothing goes
	 * back. NULL asks for a new tmpfs. That, and a small file, stay in the guest's memory.
	 */
	const char *source;
	const char *options; /* These are for a tmpfs, such as "size=64m,mode=1777". */
	uint64_t flags;	     /* This is a set of enum vmm_mount_flag. */
};

struct vmm_arrangement {
	size_t size;
	const char *hostname;
	const char *const *sysctls;	       /* Each is "KEY=VALUE". */
	const struct vmm_mount *const *mounts; /* There may be 1,024, with 4 GiB in all. */
	uint64_t read_only;		       /* This switch makes the root read-only. */
	uint64_t timeout_ms;		       /* If set, the call fails after this long. */

	/* The rest are for the NIC of a guest that is on a TAP. */
	const char *mac, *address; /* The address is written as `ip` in a struct vmm_config. */
	uint64_t mtu;
	const char *const *routes;     /* Each is "ADDRESS/LENGTH[ via GATEWAY]". */
	const char *const *neighbours; /* Each is "ADDRESS MAC". */
};

/* Applies the arrangement. It holds until the guest next boots, and root there can undo it. */
int vmm_arrange(struct vmm_sandbox *sandbox, const struct vmm_arrangement *arrangement,
		struct vmm_error *error);

/* ---- State, usage and logs ---- */

enum vmm_state {
	VMM_STATE_STARTING,
	VMM_STATE_RUNNING,
	VMM_STATE_STOPPING,
	VMM_STATE_STOPPED,
	VMM_STATE_CRASHED, /* The guest or its monitor failed. */
	VMM_STATE_DEAD,	   /* The supervisor was killed, or the host went down. */
	VMM_STATE_SLEEPING,
};

/* Returns the state's name, such as "running". */
const char *vmm_state_name(enum vmm_state state);

/* The strings of CONFIG and DEFAULTS are as they were given, and so not safe to print. */
struct vmm_info {
	size_t size;
	const char *name, *id;
	enum vmm_state state;
	const char *reason; /* This says why it does not run, or is "". */
	bool lasting;	    /* It is persistent: not from vmm_run(), and completely created. */
	uint64_t created_at_ms, started_at_ms, expires_at_ms;
	uint64_t supervisor_pid, monitor_pid; /* Each is 0 if there is no such process. */
	const struct vmm_config *config;      /* Its cloud_init is "" in place of any text. */
	const struct vmm_command *defaults;   /* Its environment has only the names. */
	const char *image_digest;	      /* This is NULL if it has no image. */
	/* These may hold secrets, so `config` and `defaults` omit them. Either may be NULL. */
	const char *const *environment_with_values;
	const char *cloud_init_text;
};

typedef void vmm_info_fn(void *context, const struct vmm_info *info);

/* Calls FOUND once, with the sandbox's state and options. */
int vmm_inspect(struct vmm_sandbox *sandbox, vmm_info_fn *found, void *context,
		struct vmm_error *error);

/* Lists by name the sandboxes that have all LABELS, each of which is "KEY" or "KEY=VALUE". */
int vmm_list(const char *const *labels, vmm_info_fn *found, void *context, struct vmm_error *error);

/* The counts start when the guest boots. */
struct vmm_stats {
	size_t size;
	uint64_t uptime_ms, cpu_ms;
	uint64_t memory_bytes; /* The host holds this much for the guest and its monitor. */
	uint64_t disk_bytes;   /* The root's changes take this much on the host. */
	uint64_t disk_read_bytes, disk_written_bytes;
	uint64_t net_received_bytes, net_sent_bytes;
	uint64_t tasks;
	uint64_t oom_kills, refused_forks; /* The guest reports these two. */
};

/* Measures what the sandbox uses. */
int vmm_stats(struct vmm_sandbox *sandbox, struct vmm_stats *stats, struct vmm_error *error);

/* LINE is one JSON object, in ASCII. Return false to stop. */
typedef bool vmm_event_fn(void *context, const char *line);

enum vmm_logs_flag {
	VMM_LOGS_FOLLOW = 1, /* Wait for more, for as long as the sandbox runs or sleeps. */
};

/* Reads the log of the sandbox that has this name, or else of the last one that had it. */
int vmm_logs(const char *name, unsigned flags, vmm_event_fn *found, void *context,
	     struct vmm_error *error);

struct vmm_log_info {
	size_t size;
	const char *name, *id; /* These are its sandbox's, which may have been removed. */
	uint64_t written_at_ms;
};

typedef void vmm_log_fn(void *context, const struct vmm_log_info *log);

/* Lists every log that is kept. Those of one name come oldest first. */
int vmm_logs_list(vmm_log_fn *found, void *context, struct vmm_error *error);

typedef void vmm_name_fn(void *context, const char *name);

/*
 * Removes sandboxes that have expired, and what killed processes have left, and the disks of
 * replaced images that no sandbox has any more. REMOVED, which may be NULL, gets each sandbox.
 * After a failure it goes on with the rest, and reports the first. Signed logs go 30 days after
 * their sandboxes.
 */
int vmm_gc(vmm_name_fn *removed, void *context, struct vmm_error *error);

/* ---- SSH ---- */

/* It needs no port and no network. The root needs OpenSSH's sshd, and the host its ssh-keygen. */

/* Gives the path of the private key that every sandbox accepts. It is made on first use. */
int vmm_ssh_identity(vmm_name_fn *found, void *context, struct vmm_error *error);

/* The task's streams 0 and 1 are one connection to an SSH server in the sandbox. */
int vmm_ssh_connect(struct vmm_sandbox *sandbox, struct vmm_task **started,
		    struct vmm_error *error);

/* ---- Volumes ---- */

/* Makes an ext4 disk that outlives sandboxes. It may have one writer or any number of readers. */
int vmm_volume_create(const char *name, uint64_t size_bytes, struct vmm_error *error);

/* Removes it. This fails while any sandbox has it, even a stopped one. */
int vmm_volume_remove(const char *name, struct vmm_error *error);

struct vmm_volume_info {
	size_t size;
	const char *name;
	uint64_t size_bytes, used_bytes; /* The second is the space that it takes on the host. */
	const char *const *sandboxes;	 /* These sandboxes have it. */
};

typedef void vmm_volume_fn(void *context, const struct vmm_volume_info *volume);

/* Lists every volume. */
int vmm_volume_list(vmm_volume_fn *found, void *context, struct vmm_error *error);

/* ---- Images: root file systems with Docker's names, and the settings to run them by ---- */

typedef void vmm_line_fn(void *context, const char *line);

/* A call that takes these options also accepts NULL. */
struct vmm_image_options {
	size_t size;
	/* This limits the unpacked layers, counting 4 KiB for each name. The default is 32 GiB. */
	uint64_t limit_bytes;
	uint64_t jail; /* This is an enum vmm_jail. */
	/* An image that is younger than this is left alone, unless its definition differs. */
	uint64_t if_older_than_ms;
	/* A pull fails if the registry is silent for this long. The default is 20 s. */
	uint64_t stall_timeout_ms;
	vmm_warn_fn *warn;
	vmm_progress_fn *progress;
	void *context; /* This is passed to all three callbacks. */

	/* The next four are for a build. */
	vmm_line_fn *output; /* It gets each line that the commands write, safe to print. */
	const struct vmm_config *machine; /* It gives the sandbox's size, limits and network. */
	uint64_t pull_base;		  /* This switch pulls the base image even if it is here. */
	uint64_t timeout_ms;		  /* If set, this limits all the steps together. */

	uint64_t is_root; /* This switch imports a directory as a root, whatever it holds. */
};

/*
 * Each of these three replaces any image of that name, or fails and changes nothing.
 *
 * SOURCE is an OCI layout or archive, what `docker save` writes, a tar archive of a root, an ext4
 * disk or a directory; "-" is standard input. "SOURCE:TAG" chooses among several images.
 */
int vmm_image_import(const char *source, const char *name, const struct vmm_image_options *options,
		     struct vmm_error *error);
int vmm_image_pull(const char *name, const struct vmm_image_options *options,
		   struct vmm_error *error);
int vmm_image_build(const char *definition, const char *name,
		    const struct vmm_image_options *options, struct vmm_error *error);

/* Removes it. This fails while any sandbox has it, even a stopped one. */
int vmm_image_remove(const char *name, struct vmm_error *error);

/* Only the name and the problem are safe to print. What does not apply is NULL. */
struct vmm_image_info {
	size_t size;
	const char *name;
	const char *problem;	     /* This says why it cannot be read. The rest is then zero. */
	const char *digest;	     /* This covers its disk and its settings. */
	const char *source;	     /* It was imported, pulled or built from this. */
	const char *manifest_digest; /* The registry knows it by this. */
	const char *definition, *base, *base_digest;
	uint64_t created_at_ms;		 /* It was imported, last pulled or built at this time. */
	uint64_t size_bytes, used_bytes; /* The second is the space that it takes on the host. */
	const char *const *entrypoint, *const *arguments, *const *environment;
	const char *directory, *user, *kernel;
	uint64_t init;
	const char *const *sandboxes; /* These sandboxes have it. */
};

typedef void vmm_image_fn(void *context, const struct vmm_image_info *image);

/* Lists the image that has NAME or, if that is NULL, all images in order. */
int vmm_image_list(const char *name, vmm_image_fn *found, void *context, struct vmm_error *error);

/* ---- Snapshots, forks, sleep and migration, for persistent sandboxes ---- */

enum vmm_snapshot_flag {
	/* Save only the disk. The sandbox need not run, and clones boot. */
	VMM_SNAPSHOT_DISK_ONLY = 1,
};

/*
 * Saves the whole machine as it is at one instant, after which it goes on. As for vmm_fork(), a
 * warning names the programs that run, since each clone gets the keys and random state inside them.
 */
int vmm_snapshot_create(struct vmm_sandbox *sandbox, const char *name, unsigned flags,
			struct vmm_error *error);

/* Removes the snapshot. Sandboxes that were made from it lose nothing. */
int vmm_snapshot_remove(const char *name, struct vmm_error *error);

/* Reads the whole snapshot, and checks that its base image is unchanged. */
int vmm_snapshot_verify(const char *name, struct vmm_error *error);

/*
 * These write and read a snapshot as one stream, without its base image. FD stays open. ROOTFS is
 * NULL, or where the file that the sandbox had as its rootfs is on this host. The export of a disk
 * alone has only the names of the sandbox's own variables, and its clones must be given their
 * values.
 */
int vmm_snapshot_export(const char *name, int fd, struct vmm_error *error);
int vmm_snapshot_import(int fd, const char *name, const char *rootfs, struct vmm_error *error);

/* Only the name and the problem are safe to print. */
struct vmm_snapshot_info {
	size_t size;
	const char *name;
	const char *problem; /* This says why it cannot be read. The rest is then zero. */
	const char *sandbox; /* It was taken of this sandbox. */
	const char *image, *rootfs;
	uint64_t created_at_ms, disk_only, cpus, memory_bytes;
	/* It takes the first on the host, and removing it would free the second. */
	uint64_t used_bytes, unshared_bytes;
	const char *const *variables; /* Its clones inherit the variables with these names. */
	/* These are the same as "NAME=VALUE", or as "NAME" if an export has left the value out. */
	const char *const *environment_with_values;
	const char *const *labels; /* The sandbox had these when the snapshot was taken. */
};

typedef void vmm_snapshot_fn(void *context, const struct vmm_snapshot_info *snapshot);

/* Lists every snapshot. */
int vmm_snapshot_list(vmm_snapshot_fn *found, void *context, struct vmm_error *error);

/*
 * Makes a clone with each of NAMES, and returns when all can run a command. They have the sandbox's
 * labels, limits, rules and secrets, but not its ports or its vsock. CHANGES is as for vmm_update()
 * and DEFAULTS as for vmm_create(); either may be NULL. If some clones fail, the others stay.
 */
int vmm_fork(struct vmm_sandbox *sandbox, const char *const *names,
	     const struct vmm_config *changes, const struct vmm_command *defaults,
	     struct vmm_error *error);

/* Saves the sandbox and ends its monitor. A call that needs the guest wakes it. */
int vmm_sleep(struct vmm_sandbox *sandbox, struct vmm_error *error);

enum vmm_wake_flag {
	/* A migration failed at its very end, and you know that the sandbox does not run there. */
	VMM_WAKE_FORCE = 1,
};

/* Does what vmm_start() does, with flags. */
int vmm_wake(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error);

struct vmm_migration {
	size_t size;
	/*
	 * This is "[USER@]HOST" or "ssh://[USER@]HOST[:PORT]" for ssh, or "exec:COMMAND" for a
	 * shell whose standard input and output are to be those of vmm_receive().
	 */
	const char *destination;
	const char *tap, *rootfs; /* Set these if they have other names on that host. */
};

/* Moves the sandbox while it runs. On failure it goes on here, unless the error says otherwise. */
int vmm_migrate(struct vmm_sandbox *sandbox, const struct vmm_migration *migration,
		struct vmm_error *error);

/* Receives a migration, and trusts the sender as it would the caller. The descriptors stay open. */
int vmm_receive(int input, int output, struct vmm_error *error);

/* ---- Pools: sandboxes that have started before anybody asks, each to be used once ---- */

/*
 * Returns when CAPACITY sandboxes are ready, up to 256. Whenever one is taken, another is started.
 * CONFIG and DEFAULTS are as for vmm_create(), but for what two sandboxes cannot share, and for
 * copy_in, cloud_init, audit_sinks, ceiling and host_environment.
 */
int vmm_pool_create(const char *name, uint64_t capacity, const struct vmm_config *config,
		    const struct vmm_command *defaults, struct vmm_error *error);

/* Removes the pool and the sandboxes that wait in it. Those that have been taken go on. */
int vmm_pool_remove(const char *name, struct vmm_error *error);

/* Only the name and the problem are safe to print. */
struct vmm_pool_info {
	size_t size;
	const char *name;
	const char *problem; /* This says why it cannot be read. The rest is then zero. */
	uint64_t capacity, ready, created_at_ms;
	const struct vmm_config *config;
};

typedef void vmm_pool_fn(void *context, const struct vmm_pool_info *pool);

/* Lists every pool. */
int vmm_pool_list(vmm_pool_fn *found, void *context, struct vmm_error *error);

/* ---- Evidence: what has changed on the root, the signed log, and a page with both ---- */

enum vmm_diff_format {
	VMM_DIFF_LIST, /* Each line is "A /path", "M /path" or "D /path". */
	VMM_DIFF_STAT,
	VMM_DIFF_PATCH,
	VMM_DIFF_JSON,
	VMM_DIFF_JSON_PATCH, /* This is JSON with the start of each text file's patch. */
};

struct vmm_diff {
	size_t size;
	const char *since; /* Compare with this snapshot, and not with the sandbox's first disk. */
	const char *until; /* Show the changes in this snapshot, in place of a sandbox. */
	/*
	 * The diff covers all below `paths`, except all below `exclude`. Both take * and ?, and
	 * one that does not start with "/" or "./" matches at any depth.
	 */
	const char *const *paths, *const *exclude;
	uint64_t format;	      /* This is an enum vmm_diff_format. */
	const char *export_directory; /* What was added or modified is copied here. */
	/*
	 * This limits the files in an export or a patch, or else the output. The default is 4 GiB.
	 */
	uint64_t limit_bytes;
	uint64_t timeout_ms; /* This limits the comparison. The default is ten minutes. */
	uint64_t jail;	     /* This is an enum vmm_jail. The default is the sandbox's. */
	vmm_warn_fn *warn;   /* The default is the sandbox's. */
	void *warn_context;
	/* This switch keeps the links and Git files that could act on the host. */
	uint64_t verbatim;
};

/*
 * Writes the changes to FD, which stays open. SANDBOX is NULL with `until`. A diff that has been
 * written but is partial, as of a damaged file system, fails with VMM_ERROR_GUEST. If one of
 * `paths` is on neither side, or not on the root's disk, the others are written, and it fails with
 * VMM_ERROR_NO_FILE.
 */
int vmm_diff(struct vmm_sandbox *sandbox, const struct vmm_diff *diff, int fd,
	     struct vmm_error *error);

/* Gives the public key of the state directory, in hexadecimal. It is made on first use. */
int vmm_audit_key(vmm_name_fn *found, void *context, struct vmm_error *error);

enum vmm_audit_verdict {
	VMM_AUDIT_FINISHED,
	VMM_AUDIT_UNFINISHED, /* It is whole so far. Its sandbox exists, or its end is lost. */
	VMM_AUDIT_ALTERED,
};

struct vmm_audit {
	size_t size;
	enum vmm_audit_verdict verdict;
	uint64_t records;   /* This many records are good. */
	uint64_t first_bad; /* This counts from 1, and is 0 if no record is bad. */
	char head[72];	    /* This is the hash of the last good record. */
	char reason[512];   /* This is one line, and safe to print. */
};

/*
 * Reads a log from FD, which stays open. KEY is NULL for the state directory's. HEAD is NULL, or
 * the hash of a record that the log must have. What it finds wrong is a verdict, not an error.
 */
int vmm_audit_verify(int fd, const char *key, const char *head, struct vmm_audit *audit,
		     struct vmm_error *error);

/*
 * Writes one HTML page to FD, which stays open. NAME is as for vmm_logs() or, if it has a slash, a
 * directory of evidence. WARN may be NULL.
 */
int vmm_report(const char *name, int fd, vmm_warn_fn *warn, void *warn_context,
	       struct vmm_error *error);

/* Is like vmm_gc(), but removes every log whose sandbox has been gone for KEEP_MS. */
int vmm_gc_keeping_logs(uint64_t keep_ms, vmm_name_fn *removed, void *context,
			struct vmm_error *error);

/* ---- The host ---- */

enum vmm_verdict {
	VMM_VERDICT_OK,
	VMM_VERDICT_WARNING,
	VMM_VERDICT_FAILURE
};

typedef void vmm_finding_fn(void *context, const char *subject, enum vmm_verdict verdict,
			    const char *detail);

/* Examines this host. What it finds wrong is a finding, not an error. */
int vmm_doctor(vmm_finding_fn *found, void *context, struct vmm_error *error);

#ifdef __cplusplus
}
#endif

#endif
