/*
 * The protocol between the host and the agent in its guest. The session speaks it for the
 * supervisor.
 *
 * The agent dials WIRE_PORT and says HELLO. A connection may drop at any byte, and the agent then
 * dials again. So every frame states a fact and may be repeated: after HELLO, each side sends again
 * all that the other may have missed.
 *
 * A saved guest keeps its agent, so the host must go on speaking every released version.
 */
#pragma once

#include "util.h"

#define WIRE_VERSION 1
#define WIRE_PORT 0x766d6d00U
#define WIRE_PRIVILEGED_PORTS 1024 /* the agent dials from below this, as only root can */

#define WIRE_MAX_TASKS 128 /* at once; their ids are never used twice */
#define WIRE_MAX_PAYLOAD MIB
#define WIRE_WINDOW (256 * KIB) /* the bytes of a stream that may be unacknowledged */
#define WIRE_WIDE_WINDOW MIB	/* the same for a copy, if both ends choose it */

/* The agent has no connection while it boots. If that fails, a console line starts with this. */
#define WIRE_BOOT_FAILURE "vmm-agent: "

/* Likewise if a root that has been used before cannot grow. The boot goes on. */
#define WIRE_GROW_FAILURE "the root keeps its size: "

/*
 * What the agent must know to bring up its root is a struct wire_setup and its parts. Those are in
 * this file of the initramfs.
 *
 * A kernel that is booted for the cache has no such file. Its agent dials WIRE_SETUP_PORT, sends a
 * byte, and is saved while it waits. In each sandbox that resumes it, that connection is reset, and
 * the agent dials again and reads the setup.
 */
#define WIRE_SETUP_FILE "vmm-setup"
#define WIRE_SETUP_PORT (WIRE_PORT + 1)

enum wire_setup_part {
	WIRE_PART_WORDS,     /* more words for the kernel's command line, each with a NUL */
	WIRE_PART_USER_DATA, /* a #cloud-config */
	WIRE_PART_NETWORK,   /* a network configuration */
	WIRE_PART_COUNT
};

#define WIRE_SEED_BYTES 32 /* for the kernel's random numbers */

struct wire_setup {
	uint32_t part_bytes[WIRE_PART_COUNT];
	/* The rest is what a kernel that has booted would have found out by itself. */
	uint32_t disks;
	uint64_t wall_ns;
	uint8_t seed[WIRE_SEED_BYTES], mac[6];
};

/* The names of the words. */
#define WIRE_SETUP_PERSISTENT "vmm.lasting"
#define WIRE_SETUP_READ_ONLY "vmm.read_only"
#define WIRE_SETUP_GROW "vmm.grow" /* "must" or "try" */
#define WIRE_SETUP_PIDS "vmm.pids"
#define WIRE_SETUP_VOLUME "vmm.volume.vd"    /* and the disk's letter */
#define WIRE_SETUP_DIRECTORY "vmm.directory" /* only for an image: where its commands start */
#define WIRE_SETUP_INIT "vmm.init"
#define WIRE_SETUP_INSTANCE "vmm.instance" /* only for cloud-init: the sandbox's id */
#define WIRE_SETUP_NETWORK "vmm.network"   /* "gateway" or "none"; not for a TAP */
#define WIRE_SETUP_ADDRESS "vmm.ip"
#define WIRE_SETUP_GATEWAY "vmm.gateway"
#define WIRE_SETUP_HOSTNAME "vmm.hostname"
#define WIRE_SETUP_MACHINE_ID "vmm.machine_id" /* for a clone whose disk does not have it */

/* The link to the gateway, in a range that is for no real network (RFC 2544). */
#define WIRE_GATEWAY_TEXT "198.18.0.1"
#define WIRE_GATEWAY_ADDRESS 0xc6120001U
#define WIRE_GUEST_ADDRESS 0xc6120002U
#define WIRE_GUEST_MASK 0xfffffffcU
#define WIRE_FIRST_NAMED_ADDRESS 0xc6130001U
#define WIRE_MTU 32768 /* two segments fill one frame with offload */

/*
 * While ports are published, the agent listens on this one, which IANA has not assigned. The
 * gateway sends it a port, as two bytes in network order, and is then connected to that port on
 * loopback.
 */
#define WIRE_FORWARDER_PORT 4

/* Where distributions keep the authorities that they trust. */
#define WIRE_USUAL_BUNDLES                                                        \
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", \
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"

#define WIRE_USER_DATA_MAX_BYTES MIB

/* The initramfs may also have a directory of the kernel's modules. */
#define WIRE_MODULES "vmm-modules"

/* Where the agent puts cloud-init's source, and the kernel's command line says that it is. */
#define WIRE_SEED "/run/vmm/cloud-init/"

#define WIRE_USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum wire_type {
	/* From the agent. */
	WIRE_HELLO, /* value: its version; offset: what it can do beyond that, as flags */
	WIRE_EXIT,  /* value: the task's status, as a shell gives it; payload: why it did not run */
	/* From the supervisor. */
	WIRE_START,    /* value: a wire_terminal, or 0 for pipes; payload: fields */
	WIRE_RESIZE,   /* value: a wire_terminal */
	WIRE_SHUTDOWN, /* power off cleanly; value: milliseconds from SIGTERM to SIGKILL */
	/* From a stream's sender. */
	WIRE_DATA, /* offset: of the payload's first byte */
	WIRE_END,  /* offset: the stream's size */
	/* From a stream's receiver. */
	WIRE_ACK,   /* offset: how much has been delivered; value: its window, if that is wider */
	WIRE_CLOSE, /* its reader has gone */
	/* More from the supervisor. */
	WIRE_KEEP, /* payload: the 32-bit ids of its tasks; the agent kills and forgets any other */
	WIRE_KILL, /* all processes of a task, even a forgotten one; EXIT waits for the last */
	WIRE_PIDS, /* value: the most processes that the tasks may have, or 0 */
	WIRE_PING,
	/* More from the agent. */
	WIRE_PONG,
	WIRE_RUNNING,	     /* the task's program has been loaded */
	WIRE_LIMIT_COUNTERS, /* payload: a wire_limit_counters */
	WIRE_BOOTED,	     /* the root's own init has; payload: what went wrong, if anything */
	WIRE_UNROUTED,	     /* a task has ended, and something has tried the absent network */
	/* From the supervisor. */
	WIRE_NETWORK,  /* payload: a network configuration, with fields as in START */
	WIRE_RESTORED, /* payload: a wire_restored */
	WIRE_SYNC,     /* write out what the file systems hold */
	/* From the agent. */
	WIRE_DONE,    /* value: the type of one of the last two */
	WIRE_PROGRAM, /* has started; value: flags; payload: a wire_program. It is never repeated */
	/* One exchange, which the supervisor begins, and only with an agent that FOLLOWS_TIME. */
	WIRE_CHECK_TIME,
	WIRE_QUERY_TIME, /* from the agent; offset: its monotonic clock, in nanoseconds */
	WIRE_TIME,	 /* offset: the query's; payload: 64 bits, the nanoseconds since 1970 */
	/*
	 * Around a snapshot, and only with an agent that PREPARES_CLONES. In each, `task` is the
	 * number of the supervisor's request.
	 */
	WIRE_SCRUB, /* erase what finished commands have left in memory */
	WIRE_LIST_FREE,
	WIRE_FREE_PAGES, /* payload: a bit for each; offset: of its first byte in the bitmap */
	WIRE_SCRUBBED,	 /* ends the answer to SCRUB or LIST_FREE; value: 1 if that has worked */
	WIRE_FREEZE, /* stop all programs until THAW or RESTORED, even if the connection drops */
	WIRE_FROZEN, /* value: 1 if all have stopped; payload: a wire_boot_id, and their names */
	WIRE_THAW,
};

#define WIRE_FOLLOWS_TIME 1U
#define WIRE_PREPARES_CLONES 0x10U
#define WIRE_KEEPS_HOLES 0x100U	  /* and hard links, in an archive */
#define WIRE_TIME_PERIOD_MS 60000 /* the longest from one check to the next */

/* Signals travel as a stream, one byte each, so that each arrives exactly once. */
enum wire_stream {
	WIRE_STDIN,
	WIRE_STDOUT,
	WIRE_STDERR,
	WIRE_SIGNALS,
	WIRE_STREAM_COUNT
};

/* A field of START is one of these letters, then a string with its NUL. */
enum wire_field {
	WIRE_ARGUMENT = 'a',
	WIRE_VARIABLE = 'e',
	WIRE_DIRECTORY = 'w',
	WIRE_USER = 'u',
	WIRE_CONFIRM = 'c', /* empty; asks for RUNNING */
	WIRE_ATTRIBUTE = 'b',
	WIRE_OWN_VARIABLES = 'O', /* empty; those that follow are not the whole sandbox's */
	/* With these, the task is a copy, and runs no program. */
	WIRE_SOURCE = 's',	/* alone: send an archive of this on standard output */
	WIRE_DESTINATION = 'd', /* take an archive of the host's SOURCE from standard input */
	WIRE_PARENTS = 'p',	/* empty; make the directories above the destination */
	WIRE_PLAIN = 'y',	/* empty; send neither holes nor hard links */
	WIRE_EXCLUDE = 'i', /* a normalized pattern; the host does not count on it being heeded */
	/* With these, it is an agent request (agent_request.h). */
	WIRE_REQUEST = 'x', /* an enum agent_request_kind, in decimal */
	WIRE_NUMBER = 'n',  /* likewise an offset, a depth or a port */
	WIRE_PATH = 'f',
	WIRE_NEW_PATH = 'g',
	/* In a network configuration, beside the variables that hold placeholders. Both are PEM. */
	WIRE_AUTHORITIES = 't', /* to be trusted */
	WIRE_ROOTS = 'r',	/* likewise, by a root that has none of its own */
	/* Also in a network configuration. */
	WIRE_PUBLISHES = 'l', /* empty; listen at WIRE_FORWARDER_PORT */
};

/* How often the tasks have met their limits, since the guest booted. */
struct wire_limit_counters {
	uint64_t oom_kills, refused_forks;
};

/* Its path and its arguments follow, each with a NUL. */
struct wire_program {
	uint32_t pid, parent, uid;
};

#define WIRE_PROGRAM_MAX_BYTES (8 * KIB)
#define WIRE_PROGRAM_HAS_TASK 1U
#define WIRE_PROGRAM_IS_CUT 2U

/* The guest has been saved and goes on. Its names are empty unless it is now another machine. */
struct wire_restored {
	uint64_t wall_ns;
	uint8_t seed[WIRE_SEED_BYTES];
	char hostname[64], machine_id[40];
};

/* The kernel's boot id, and the range of physical memory that holds it. All is 0 if unknown. */
struct wire_boot_id {
	uint64_t value[2];
	uint64_t address, size;
};

#define WIRE_NAMES_MAX_BYTES 320 /* of the frozen programs, as one line */

/* Little-endian, and followed by SIZE bytes of payload. */
struct wire_header {
	uint32_t size;
	uint16_t type, stream;
	uint32_t task, value;
	uint64_t offset;
};

struct wire_frame {
	struct wire_header header;
	const uint8_t *payload;
};

static inline uint32_t wire_terminal(uint16_t rows, uint16_t columns)
{
	return (uint32_t)rows << 16 | columns;
}

static inline bool wire_is_for_stream(const struct wire_header *header)
{
	return header->type >= WIRE_DATA && header->type <= WIRE_CLOSE;
}

static inline bool wire_flows_to_host(unsigned stream)
{
	return stream == WIRE_STDOUT || stream == WIRE_STDERR;
}
