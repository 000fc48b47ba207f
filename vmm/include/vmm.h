/*
 * libvmm: runs a command in a jailed microVM.
 *
 * The library starts a supervisor process for each sandbox. It never forks the caller, installs a
 * signal handler, prints or exits. A sandbox ends when its task is freed or its caller dies.
 *
 * A call that can fail returns 0, or -1 after filling its struct vmm_error, which may be NULL.
 * A struct with a `size` may grow in later releases: zero it, and set `size` to its sizeof.
 * Zero or NULL asks for a member's default. Lists end with NULL.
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
	VMM_ERROR_INTERNAL,    /* one of vmm's own processes died */
};

/* Like all text from the library, the message is safe to print. It is one line. */
struct vmm_error {
	enum vmm_error_code code;
	char message[2044];
};

enum vmm_jail {
	VMM_JAIL_BEST,	 /* warn of each layer that the host cannot give */
	VMM_JAIL_STRICT, /* refuse to run without it */
};

struct vmm_config {
	size_t size;
	const char *kernel; /* vmlinux or bzImage; by default the installed one */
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
	/* Called from within vmm_run() and vmm_task_wait(). */
	void (*warn)(void *context, const char *message);
	void *warn_context;
};

struct vmm_command {
	size_t size;
	/* With none, the root's own init boots, and the task's streams are the serial console. */
	const char *const *arguments;
	const char *const *environment; /* "NAME=VALUE"; nothing is inherited */
	const char *directory;		/* "/" */
	const char *user;		/* "USER[:GROUP]", by name or number; root */
	uint64_t timeout_ms;		/* from vmm_run() to the last byte of output; none */
	/* If both are set, the command gets a terminal, and all its output is on stream 1. */
	uint64_t rows, columns;
};

struct vmm_task;

/* Checks everything, starts a sandbox for COMMAND, and returns as its guest begins to boot. */
int vmm_run(const struct vmm_config *config, const struct vmm_command *command,
	    struct vmm_task **started, struct vmm_error *error);

/*
 * Hands over the pipe for stream 0, 1 or 2, or returns -1 if it has been taken. Close it when done:
 * that ends the input, or gives the command SIGPIPE. A task waits for its output to be read.
 */
int vmm_task_take_stream(struct vmm_task *task, int stream);

/*
 * These three are safe in any thread and in a signal handler. They do nothing once the task is
 * over. A signal goes to the command's process group. While there is no command to take it, one
 * that would end a process ends the sandbox. vmm_task_kill() always does, with no help from the
 * guest.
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
};

/* Returns when the sandbox is gone. RESULT is filled on failure too, with status 125. */
int vmm_task_wait(struct vmm_task *task, struct vmm_result *result, struct vmm_error *error);

/* Ends the sandbox if it still runs. TASK may be NULL. */
void vmm_task_free(struct vmm_task *task);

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
