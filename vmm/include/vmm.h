/*
 * libvmm: runs commands in jailed microVMs.
 *
 * The library starts a supervisor process for each sandbox. It never forks the caller, installs a
 * signal handler, prints or exits. All that it stores is kept under $VMM_HOME, or
 * else $XDG_STATE_HOME/vmm, and every program that uses that directory sees the same ones.
 *
 * A call that can fail returns 0, or -1 after filling its struct vmm_error, which may be NULL.
 * A struct with a `size` may grow in later releases: zero it, and set `size` to its sizeof.
 * Zero or NULL asks for a member's default. Lists end with NULL.
 *
 * Any thread may make any call, and threads may share a struct vmm_sandbox. A struct vmm_task is
 * for one thread at a time, except where it says otherwise. A callback runs in the thread that
 * made the call, and what it is given lasts until it returns.
 */
#ifndef VMM_H
#define VMM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
const char *vmm_version(void);

enum vmm_error_code {
	VMM_ERROR_INVALID = 1, /* an option, or a file that one names */
	VMM_ERROR_HOST,	       /* this host lacks something or has run out of it */
	VMM_ERROR_GUEST,       /* the guest crashed, ended early or broke the rules */
	VMM_ERROR_INTERNAL,    /* one of vmm's own processes died, or does not answer */
	VMM_ERROR_NOT_FOUND,   /* no sandbox, image, volume, snapshot or task has that name or id */
	VMM_ERROR_EXISTS,      /* the name is taken */
	VMM_ERROR_STATE,       /* the sandbox does not run, or the image or volume is in use */
	VMM_ERROR_TIMEOUT,     /* a copy or a build has passed its time limit */
	VMM_ERROR_CANNOT_RUN,  /* a background command is no program, as with status 126 */
	VMM_ERROR_NO_COMMAND,  /* or is not found, as with 127 */
	/* Of a struct vmm_file, by the guest's own account. The first is also of a diff's path. */
	VMM_ERROR_NO_FILE,
	VMM_ERROR_DENIED,
	VMM_ERROR_NO_ROOM,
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

typedef void vmm_warn_fn(void *context, const char *message);

/* Comes a few times a second during long work. TOTAL_BYTES is 0 if it is not known. */
typedef void vmm_progress_fn(void *context, const char *activity, uint64_t done_bytes,
			     uint64_t total_bytes);

/* For a limit: none, even where the default is to have one. */
#define VMM_UNLIMITED UINT64_MAX

enum vmm_jail {
	VMM_JAIL_BEST,	 /* warn of each layer that the host cannot give */
	VMM_JAIL_STRICT, /* refuse to run without it */
};

struct vmm_config {
	size_t size;
	const char *kernel; /* vmlinux or bzImage, or "full"; the image's choice, or "stripped" */
	const char *initrd;
	const char *append;	  /* to the kernel's command line */
	const char *rootfs;	  /* never written; without one, the initrd is the root */
	const char *const *disks; /* "FILE", which is written in place, or "FILE:ro" */
	uint64_t cpus;		  /* 1 */
	uint64_t memory_bytes;	  /* 512 MiB; rounded up to a whole MiB */
	const char *vsock; /* a Unix socket to create, for connections to and from the guest */
	const char *tap;   /* a TAP interface that exists */
	const char *ip;	   /* the guest's IPv4 address, as "ADDRESS/LENGTH" */
	const char *gateway;
	uint64_t jail;		  /* an enum vmm_jail */
	uint64_t boot_timeout_ms; /* until the guest can run a command; two minutes */
	vmm_warn_fn *warn;	  /* called from within the calls on the sandbox and its tasks */
	void *warn_context;

	const char *name; /* up to 63 letters, digits, '_', '.' and '-'; by default a new one */
	const char *const *labels;   /* "KEY=VALUE" */
	const char *const *volumes;  /* "NAME:PATH" or "NAME:PATH:ro" */
	const char *const *copy_in;  /* "HOST:GUEST", once the guest has first booted */
	const char *const *copy_out; /* "GUEST:HOST", after the command of vmm_run() */
	uint64_t copy_limit_bytes;   /* for each of those; 4 GiB */
	uint64_t read_only;	     /* if not 0, the root is, with /tmp and /run in memory */
	uint64_t disk_bytes; /* the root's file system grows to this; 8 GiB more for `image` */
	uint64_t ttl_ms;     /* from now until the sandbox is removed; none */
	uint64_t pids;	     /* of all commands together; the guest enforces it; none */
	uint64_t cpu_quota_percent; /* of one host CPU; none */
	uint64_t disk_bytes_per_s;  /* for all disks together; none */
	uint64_t net_bytes_per_s;   /* each way; none */
	uint64_t log_bytes;	    /* a log of this size takes no more from the guest; 32 MiB */
	uint64_t agent_timeout_ms;  /* a guest that is silent for this long is ended; 30 s */

	const char *image;	/* in place of rootfs; it is pulled if it is missing */
	const char *entrypoint; /* in place of the image's, and of its arguments; "" is none */
	uint64_t init;		/* if not 0, the root's own init runs, with the agent beside it */
	const char *cloud_init; /* the text of a #cloud-config, up to 1 MiB; it implies init */
	vmm_progress_fn *progress; /* of that pull; it gets warn_context */

	/* With any of the next five, the guest has a gateway. "none" in a list empties it. */
	const char *const *allow;   /* "HOST[:PORTS][/udp]": a name, *.suffix, range or "public" */
	const char *const *deny;    /* likewise, and for every port unless it has some */
	const char *const *secrets; /* "VARIABLE@HOST[:PORT]", which allows that host too */
	const char *const *publish; /* "[ADDRESS:]HOST_PORT:GUEST_PORT"; on 127.0.0.1 */
	const char *network;	    /* those with the same one reach each other by name */
	/* "NAME=VALUE", ahead of the caller's own: secrets, proxies, authorities. Never stored. */
	const char *const *host_environment;

	/*
	 * A snapshot, in place of image and rootfs. It gives the machine and the commands'
	 * defaults, but no network, label or limit.
	 */
	const char *from;
	uint64_t idle_ms; /* a sandbox that has been idle for this long goes to sleep; none */

	/* Each gets the log's records: "file:PATH", "unix:PATH", "syslog" or "syslog:PATH". */
	const char *const *audit_sinks;
	/* For vmm_run(): a new or empty directory, which vmm_task_wait() fills. */
	const char *evidence;

	/*
	 * Rules as in `allow`, for one who lets another choose those. A flow then needs a rule of
	 * each list, and only this one opens an internal address. An update replaces it.
	 */
	const char *const *ceiling;

	uint64_t copy_verbatim; /* as `verbatim` in struct vmm_copy, for copy_out and evidence */
};

struct vmm_command {
	size_t size;
	/* For vmm_run(), they follow an image's entry point. See vmm_task_has_console(). */
	const char *const *arguments;
	const char *const *environment; /* "NAME=VALUE"; nothing is inherited */
	const char *directory;		/* "/" */
	const char *user;		/* "USER[:GROUP]", by name or number; root */
	uint64_t timeout_ms;		/* from the call to the last byte of output; none */
	/* If both are set, the command gets a terminal, and all its output is on stream 1. */
	uint64_t rows, columns;
	uint64_t output_bytes; /* on both streams together, past which it is killed; none */
	uint64_t keep_input;   /* if not 0, a background command reads what vmm_attach() sends */

	/*
	 * As for a container's process. Numbers are as in C.
	 *
	 *   rlimit=RESOURCE,SOFT,HARD   groups=GID,...   umask=MASK   no-new-privileges
	 *   capabilities=BOUNDING,EFFECTIVE,PERMITTED,INHERITABLE,AMBIENT, each a set of bits
	 *   namespace=new    it is PID 1 of its own, and signals go to it alone
	 *   namespace=join   it is in the latest of those, if there has been one
	 */
	const char *const *attributes;
};

/* Tasks */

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
 * Whether neither the caller nor the image gave vmm_run() a command. Then the root's own init
 * boots, and the streams are its console.
 */
bool vmm_task_has_console(const struct vmm_task *task);

/* In its sandbox, as vmm_list_tasks() and the log have it. */
uint64_t vmm_task_id(const struct vmm_task *task);

/* Becomes readable once vmm_task_wait() would not block. Poll it, but do not read or close it. */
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
	uint64_t monotonic_ns; /* when that step was done, by CLOCK_MONOTONIC */
};

/* What it points to lasts until the task is freed. */
struct vmm_result {
	size_t size;
	/* The command's; 128 + N after signal N; 124 on a timeout; 125 to 127 if it never ran. */
	int status;
	bool timed_out;
	const char *reason;  /* one line, if the status is not the command's own; or "" */
	const char *console; /* its last lines, if they may explain an error; or "" */
	const struct vmm_timing *timings;
	size_t timing_count;
	/* In the whole guest, by its own account, while the command ran. */
	uint64_t oom_kills, refused_forks;
};

/*
 * Returns when the task is over and, after vmm_run(), its sandbox is gone. RESULT is filled on
 * failure too, with status 125.
 */
int vmm_task_wait(struct vmm_task *task, struct vmm_result *result, struct vmm_error *error);

/* Kills the command if it still runs, unless it is in the background. TASK may be NULL. */
void vmm_task_free(struct vmm_task *task);

/* Sandboxes that stay */

/* It stands for one sandbox, and never for a later one of the same name. */
struct vmm_sandbox;

/*
 * Returns when the sandbox can run a command. It then outlives the caller. DEFAULTS may be NULL;
 * its environment, directory, user and output_bytes hold for each command that has no others.
 */
int vmm_create(const struct vmm_config *config, const struct vmm_command *defaults,
	       struct vmm_sandbox **created, struct vmm_error *error);

/* WARN may be NULL. */
int vmm_open(const char *name, vmm_warn_fn *warn, void *warn_context, struct vmm_sandbox **opened,
	     struct vmm_error *error);

/* Frees the handle, which may be NULL. The sandbox and its tasks go on. */
void vmm_close(struct vmm_sandbox *sandbox);

/* It is no error if the sandbox runs already. Secrets and proxies are read from the environment. */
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
	VMM_REMOVE_VOLUMES = 1, /* those too, unless another sandbox has them */
};

/*
 * Ends the sandbox, removes all but its log, and checks that nothing is left. If a write to a
 * volume or to one of `disks` has been lost, that is an error, and the sandbox has gone all the
 * same.
 */
int vmm_remove(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error);

/* Gives a descriptor. When that is closed, as by the caller's death, the sandbox is removed. */
int vmm_tether(struct vmm_sandbox *sandbox, int *fd, struct vmm_error *error);

/* Up to 128 commands may run in a sandbox at once. */
int vmm_exec(struct vmm_sandbox *sandbox, const struct vmm_command *command,
	     struct vmm_task **started, struct vmm_error *error);

/* Returns once the program has been loaded. The command outlives the caller. */
int vmm_exec_background(struct vmm_sandbox *sandbox, const struct vmm_command *command,
			uint64_t *id, struct vmm_error *error);

/* The task gives the last MiB of each of a background command's streams, and then the rest. */
int vmm_attach(struct vmm_sandbox *sandbox, uint64_t id, struct vmm_task **attached,
	       struct vmm_error *error);

/* vmm_exec_background() and vmm_attach() in one step, so that no output is missed. */
int vmm_exec_attached(struct vmm_sandbox *sandbox, const struct vmm_command *command,
		      struct vmm_task **attached, struct vmm_error *error);

enum vmm_feed_flag {
	VMM_FEED_LAST = 1, /* the command's input ends with this */
};

/*
 * Like vmm_attach(), for a command that has keep_input and still runs, but with no output. The task
 * is over once its stream 0 has been closed and all of it has been taken, so feeds keep their
 * order.
 */
int vmm_feed(struct vmm_sandbox *sandbox, uint64_t id, unsigned flags, struct vmm_task **feeder,
	     struct vmm_error *error);

/*
 * SIGKILL ends all of a command's processes, and waits for it to end. If it has ended already, what
 * it has left running is killed. Any other signal goes to its process group.
 */
int vmm_kill(struct vmm_sandbox *sandbox, uint64_t id, int signal, struct vmm_error *error);

/* Times that end in _at_ms count from 1970, and are 0 if there is none. */
struct vmm_task_info {
	size_t size;
	uint64_t id;
	const char *command; /* the start of its arguments, safe to print */
	uint64_t background, terminal;
	uint64_t started_at_ms, ended_at_ms;
	uint64_t status; /* once it has ended */
};

typedef void vmm_task_fn(void *context, const struct vmm_task_info *task);

/* Those that run, and the last 128 background commands that have ended. */
int vmm_list_tasks(struct vmm_sandbox *sandbox, vmm_task_fn *found, void *context,
		   struct vmm_error *error);

/* The paths follow the rules of `docker cp`. */
struct vmm_copy {
	size_t size;
	const char *source, *destination;
	const char *user;      /* who reads or writes in the guest; root */
	uint64_t limit_bytes;  /* on the data that comes out, with 4 KiB for each name; 4 GiB */
	uint64_t timeout_ms;   /* none */
	uint64_t make_parents; /* if not 0, a copy in makes the directories above its destination */
	const char *const *exclude; /* patterns; a bare name matches at any depth */
	uint64_t verbatim; /* if not 0, links and Git's control files come out as the guest has them
			    */
};

/* Either copy delivers all that it can. If that is not everything, it fails and names the rest. */
int vmm_copy_in(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error);

/*
 * Nothing lands outside the destination, or is a device or set-id, whatever the guest sends. A link
 * that leads out of the copy, and what would make Git run a program, are left out with a warning.
 */
int vmm_copy_out(struct vmm_sandbox *sandbox, const struct vmm_copy *copy, struct vmm_error *error);

/* Single files and ports. They need no program in the guest, and count among its 128 commands. */

enum vmm_file_action {
	VMM_FILE_READ,
	VMM_FILE_WRITE, /* makes the directories above it, as do MAKE_DIRECTORY and MOVE */
	VMM_FILE_STAT,
	VMM_FILE_LIST,
	VMM_FILE_MAKE_DIRECTORY,
	VMM_FILE_MOVE,
	VMM_FILE_REMOVE, /* with all below it; that it is not there is no error */
	VMM_FILE_WATCH,	 /* until the directory is removed, or the sandbox goes to sleep */
};

struct vmm_file_options {
	size_t size;
	uint64_t action;	 /* an enum vmm_file_action */
	const char *path;	 /* from the commands' directory; "~" is the user's home */
	const char *destination; /* of a move */
	const char *user;	 /* the commands' */
	uint64_t offset;	 /* of a read */
	uint64_t depth;		 /* of a list or a watch; 1 */
	uint64_t timeout_ms;	 /* for all of it; none */
	/* Once this socket's peer closes, a call that would wait fails with VMM_ERROR_TIMEOUT. */
	uint64_t cancel_socket;
};

enum vmm_change {
	VMM_CHANGE_NONE,
	VMM_CHANGE_CREATED, /* or moved here */
	VMM_CHANGE_WRITTEN,
	VMM_CHANGE_REMOVED,
	VMM_CHANGE_MOVED_AWAY,
	VMM_CHANGE_RESTAMPED, /* its mode, owner or times */
};

/* It is the guest's word, and not safe to print. */
struct vmm_file_info {
	size_t size;
	const char *path; /* from the root */
	const char *owner, *group;
	const char *link; /* what a symbolic link holds, or "" */
	uint64_t mode,
		target_mode; /* as st_mode, and that of a link's target; 0 if there is none */
	uint64_t uid, gid, size_bytes, modified_at_ms;
	uint64_t change; /* an enum vmm_change */
};

/* It is for one thread at a time. */
struct vmm_file;

/* Begins the action. What the guest makes of it comes with the next calls. */
int vmm_file_open(struct vmm_sandbox *sandbox, const struct vmm_file_options *options,
		  struct vmm_file **opened, struct vmm_error *error);

/*
 * Gives first the file itself, unless it has been removed; then each thing in a list, or each
 * change; and then NULL. *INFO lasts until the next call. The first call completes a write.
 */
int vmm_file_next(struct vmm_file *file, const struct vmm_file_info **info,
		  struct vmm_error *error);

/* *SIZE is 0 at the end. */
int vmm_file_read(struct vmm_file *file, void *data, size_t capacity, size_t *size,
		  struct vmm_error *error);
int vmm_file_write(struct vmm_file *file, const void *data, size_t size, struct vmm_error *error);

/* Becomes readable when the guest has said more. Poll it, but do not read or close it. */
int vmm_file_fd(const struct vmm_file *file);

/* A write that has not been completed changes nothing, if its directory can be written. */
void vmm_file_close(struct vmm_file *file);

/*
 * The task's streams 0 and 1 are one TCP connection to this port on the guest's loopback, which
 * needs no network. If nothing listens there, its status is not 0. Sleep ends it.
 */
int vmm_dial(struct vmm_sandbox *sandbox, uint16_t port, struct vmm_task **started,
	     struct vmm_error *error);

/* A guest as a container. It holds until the guest next boots, and root there can undo it. */

enum vmm_mount_flag {
	VMM_MOUNT_READ_ONLY = 1,
	VMM_MOUNT_NO_EXEC = 2,
	VMM_MOUNT_NO_SUID = 4,
	VMM_MOUNT_EMPTY = 8, /* of a directory, take only its owner and its mode */
};

struct vmm_mount {
	size_t size;
	const char *path;
	/*
	 * A file or a directory of the host's, which is copied in with its owners; nothing goes
	 * back. A small file, and a tmpfs, stay in the guest's memory. NULL is a new tmpfs.
	 */
	const char *source;
	const char *options; /* of that, such as "size=64m,mode=1777" */
	uint64_t flags;
};

struct vmm_arrangement {
	size_t size;
	const char *hostname;
	const char *const *sysctls;	       /* "KEY=VALUE" */
	const struct vmm_mount *const *mounts; /* up to 1,024, which hold up to 4 GiB */
	uint64_t read_only;		       /* if not 0, the root is */
	uint64_t timeout_ms;		       /* none */

	/* For the card on a TAP. */
	const char *mac, *address; /* the second is as `ip` in a struct vmm_config */
	uint64_t mtu;
	const char *const *routes;     /* "ADDRESS/LENGTH" or "ADDRESS/LENGTH via GATEWAY" */
	const char *const *neighbours; /* "ADDRESS MAC" */
};

int vmm_arrange(struct vmm_sandbox *sandbox, const struct vmm_arrangement *arrangement,
		struct vmm_error *error);

/* Looking on */

enum vmm_state {
	VMM_STATE_STARTING,
	VMM_STATE_RUNNING,
	VMM_STATE_STOPPING,
	VMM_STATE_STOPPED,
	VMM_STATE_CRASHED, /* the guest or its monitor failed */
	VMM_STATE_DEAD,	   /* the supervisor was killed, or the host went down */
	VMM_STATE_SLEEPING,
};

/* Such as "running". */
const char *vmm_state_name(enum vmm_state state);

/* The strings of CONFIG and DEFAULTS are as they were given, and so not safe to print. */
struct vmm_info {
	size_t size;
	const char *name, *id;
	enum vmm_state state;
	const char *reason; /* why it does not run, or "" */
	bool lasting;	    /* it is not from vmm_run(), and its creation is complete */
	uint64_t created_at_ms, started_at_ms, expires_at_ms;
	uint64_t supervisor_pid, monitor_pid; /* 0 if there is none */
	const struct vmm_config *config;      /* its cloud_init is "" in place of any text */
	const struct vmm_command *defaults;   /* its environment has only the names */
	const char *image_digest;	      /* or NULL */
	/* What those two leave out, since it may hold secrets. Either may be NULL. */
	const char *const *environment_with_values;
	const char *cloud_init_text;
};

typedef void vmm_info_fn(void *context, const struct vmm_info *info);

int vmm_inspect(struct vmm_sandbox *sandbox, vmm_info_fn *found, void *context,
		struct vmm_error *error);

/* The sandboxes that have all LABELS, each "KEY" or "KEY=VALUE", in the order of their names. */
int vmm_list(const char *const *labels, vmm_info_fn *found, void *context, struct vmm_error *error);

/* Counts are since the guest booted. */
struct vmm_stats {
	size_t size;
	uint64_t uptime_ms, cpu_ms;
	uint64_t memory_bytes; /* that the host holds for the guest and its monitor */
	uint64_t disk_bytes;   /* that the root's changes take on the host */
	uint64_t disk_read_bytes, disk_written_bytes;
	uint64_t net_received_bytes, net_sent_bytes;
	uint64_t tasks;
	uint64_t oom_kills, refused_forks; /* by the guest's own account */
};

int vmm_stats(struct vmm_sandbox *sandbox, struct vmm_stats *stats, struct vmm_error *error);

/* LINE is one JSON object, in ASCII. Return false to hear no more. */
typedef bool vmm_event_fn(void *context, const char *line);

enum vmm_logs_flag {
	VMM_LOGS_FOLLOW = 1, /* wait for more, for as long as the sandbox runs or sleeps */
};

/* The events of the sandbox that has this name or, failing that, of the last one that had it. */
int vmm_logs(const char *name, unsigned flags, vmm_event_fn *found, void *context,
	     struct vmm_error *error);

struct vmm_log_info {
	size_t size;
	const char *name, *id; /* of its sandbox, which may have been removed */
	uint64_t written_at_ms;
};

typedef void vmm_log_fn(void *context, const struct vmm_log_info *log);

/* Every log that is kept. Those of one name come oldest first. */
int vmm_logs_list(vmm_log_fn *found, void *context, struct vmm_error *error);

typedef void vmm_name_fn(void *context, const char *name);

/*
 * Removes sandboxes that have expired, and what killed processes have left, and the disks of
 * replaced images that no sandbox has any more. REMOVED, which may be NULL, hears of each sandbox.
 * After a failure it goes on with the rest, and reports the first. Signed logs go 30 days after
 * their sandboxes.
 */
int vmm_gc(vmm_name_fn *removed, void *context, struct vmm_error *error);

/* SSH, with no port and no network. The root needs OpenSSH's sshd, and the host its ssh-keygen. */

/* Gives the path of the private key that every sandbox accepts. It is made on first use. */
int vmm_ssh_identity(vmm_name_fn *found, void *context, struct vmm_error *error);

/* The task's streams 0 and 1 are one connection to an SSH server in the sandbox. */
int vmm_ssh_connect(struct vmm_sandbox *sandbox, struct vmm_task **started,
		    struct vmm_error *error);

/* Volumes: ext4 disks that outlive a sandbox. Each has one writer or any number of readers. */

int vmm_volume_create(const char *name, uint64_t size_bytes, struct vmm_error *error);

/* Fails while any sandbox has it, even a stopped one. */
int vmm_volume_remove(const char *name, struct vmm_error *error);

struct vmm_volume_info {
	size_t size;
	const char *name;
	uint64_t size_bytes, used_bytes; /* the second is what it takes on the host */
	const char *const *sandboxes;	 /* that have it */
};

typedef void vmm_volume_fn(void *context, const struct vmm_volume_info *volume);

int vmm_volume_list(vmm_volume_fn *found, void *context, struct vmm_error *error);

/* Images: root file systems with Docker's names, and with the settings to run them by. */

typedef void vmm_line_fn(void *context, const char *line);

/* The pointer to it may be NULL. */
struct vmm_image_options {
	size_t size;
	uint64_t limit_bytes;	   /* on all layers unpacked, with 4 KiB for each name; 32 GiB */
	uint64_t jail;		   /* an enum vmm_jail */
	uint64_t if_older_than_ms; /* leave a younger image alone, unless its definition differs */
	uint64_t stall_timeout_ms; /* give up on a registry that is silent for this long; 20 s */
	vmm_warn_fn *warn;
	vmm_progress_fn *progress;
	void *context; /* for all three callbacks */

	/* For a build. */
	vmm_line_fn *output;		  /* each line that its commands write, safe to print */
	const struct vmm_config *machine; /* the size, limits and network of its sandbox */
	uint64_t pull_base;		  /* if not 0, even if it is here */
	uint64_t timeout_ms;		  /* for its steps together; none */

	uint64_t is_root; /* if not 0, a directory is imported as a root, whatever it holds */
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

/* Fails while any sandbox has it, even a stopped one. */
int vmm_image_remove(const char *name, struct vmm_error *error);

/* Only the name and the problem are safe to print. What does not apply is NULL. */
struct vmm_image_info {
	size_t size;
	const char *name;
	const char *problem;	     /* why it cannot be read; all that follows is then zero */
	const char *digest;	     /* of its disk and its settings */
	const char *source;	     /* what was imported, pulled or built */
	const char *manifest_digest; /* in the registry */
	const char *definition, *base, *base_digest;
	uint64_t created_at_ms;		 /* when it was imported, last pulled, or built */
	uint64_t size_bytes, used_bytes; /* the second is what it takes on the host */
	const char *const *entrypoint, *const *arguments, *const *environment;
	const char *directory, *user, *kernel;
	uint64_t init;
	const char *const *sandboxes; /* that have it */
};

typedef void vmm_image_fn(void *context, const struct vmm_image_info *image);

/* The image that has NAME or, if that is NULL, all of them in order. */
int vmm_image_list(const char *name, vmm_image_fn *found, void *context, struct vmm_error *error);

/* Snapshots, forks, sleep and migration. They are for sandboxes from vmm_create(). */

enum vmm_snapshot_flag {
	VMM_SNAPSHOT_DISK_ONLY = 1, /* its clones boot; the sandbox need not run */
};

/*
 * Saves the whole machine as it is at one instant, after which it goes on. As for vmm_fork(), a
 * warning names the programs that run, since each clone gets the keys and random state inside them.
 */
int vmm_snapshot_create(struct vmm_sandbox *sandbox, const char *name, unsigned flags,
			struct vmm_error *error);

/* Sandboxes that were made from it lose nothing. */
int vmm_snapshot_remove(const char *name, struct vmm_error *error);

/* Reads all of it, and checks that its base is as it was. */
int vmm_snapshot_verify(const char *name, struct vmm_error *error);

/*
 * A snapshot as one stream, which does not hold its base image. FD stays open. ROOTFS is NULL, or
 * where the file that the sandbox had as its rootfs is on this host. The export of a disk alone has
 * only the names of the sandbox's own variables, and its clones must be given their values.
 */
int vmm_snapshot_export(const char *name, int fd, struct vmm_error *error);
int vmm_snapshot_import(int fd, const char *name, const char *rootfs, struct vmm_error *error);

/* Only the name and the problem are safe to print. */
struct vmm_snapshot_info {
	size_t size;
	const char *name;
	const char *problem; /* why it cannot be read; all that follows is then zero */
	const char *sandbox; /* that it was made of */
	const char *image, *rootfs;
	uint64_t created_at_ms, disk_only, cpus, memory_bytes;
	uint64_t used_bytes, unshared_bytes; /* on the host; its removal would free the second */
	const char *const *variables;	     /* the names of those that its clones inherit */
	/* The same as "NAME=VALUE", or as "NAME" if an export has left the value out. */
	const char *const *environment_with_values;
	const char *const *labels; /* that the sandbox had then */
};

typedef void vmm_snapshot_fn(void *context, const struct vmm_snapshot_info *snapshot);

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
	VMM_WAKE_FORCE = 1, /* a migration has failed at its very end, and it does not run there */
};

/* As vmm_start(), which wakes a sandbox too. */
int vmm_wake(struct vmm_sandbox *sandbox, unsigned flags, struct vmm_error *error);

struct vmm_migration {
	size_t size;
	/*
	 * "[USER@]HOST" or "ssh://[USER@]HOST[:PORT]", for ssh; or "exec:COMMAND", for a shell
	 * whose standard input and output are to be those of vmm_receive().
	 */
	const char *destination;
	const char *tap, *rootfs; /* if they have other names there */
};

/* Moves the sandbox while it runs. On failure it goes on here, unless the error says otherwise. */
int vmm_migrate(struct vmm_sandbox *sandbox, const struct vmm_migration *migration,
		struct vmm_error *error);

/* The other end. It trusts the sender as it would the caller. The descriptors stay open. */
int vmm_receive(int input, int output, struct vmm_error *error);

/* Evidence: what has changed on the root, the log as a proof, and a page with both. */

enum vmm_diff_format {
	VMM_DIFF_LIST, /* "A /path", "M /path" or "D /path" on each line */
	VMM_DIFF_STAT,
	VMM_DIFF_PATCH,
	VMM_DIFF_JSON,
	VMM_DIFF_JSON_PATCH, /* with the start of each text file's patch */
};

struct vmm_diff {
	size_t size;
	const char *since; /* a snapshot; by default, the disk that the sandbox began with */
	const char *until; /* a snapshot, in place of the sandbox */
	/*
	 * Only these paths of the guest and all below them, and not those. Both take * and ?, and
	 * one that does not start with "/" or "./" matches at any depth.
	 */
	const char *const *paths, *const *exclude;
	uint64_t format;	      /* an enum vmm_diff_format */
	const char *export_directory; /* gets what has been added or modified */
	uint64_t limit_bytes; /* on the files in an export or a patch, or else on the output; 4 GiB
			       */
	uint64_t timeout_ms;  /* for the comparison; ten minutes */
	uint64_t jail;	      /* an enum vmm_jail; by default the sandbox's */
	vmm_warn_fn *warn;    /* by default the sandbox's */
	void *warn_context;
	/* If not 0, a patch and an export have links and Git's files that could act on the host. */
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
	VMM_AUDIT_UNFINISHED, /* whole so far: the sandbox exists, or the end is missing */
	VMM_AUDIT_ALTERED,
};

struct vmm_audit {
	size_t size;
	enum vmm_audit_verdict verdict;
	uint64_t records;   /* that are good */
	uint64_t first_bad; /* counted from 1, or 0 */
	char head[72];	    /* the hash of the last good one */
	char reason[512];   /* one line, safe to print */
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

/* As vmm_gc(), but removes every log whose sandbox has been gone for KEEP_MS. */
int vmm_gc_keeping_logs(uint64_t keep_ms, vmm_name_fn *removed, void *context,
			struct vmm_error *error);

/* The host */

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
