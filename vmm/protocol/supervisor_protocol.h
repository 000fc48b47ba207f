/*
 * The messages between libvmm and the programs that work for it, over SOCK_SEQPACKET sockets.
 *
 * A connection carries one request. Its first order names it, and replies come back up to a last
 * one. A supervisor can be older than its client, so these enums and tables only ever grow.
 */
#pragma once

#include "fields.h"
#include "vmm.h"

enum order_kind {
	/* These three may follow RUN, EXEC and ATTACH. */
	ORDER_SIGNAL,
	ORDER_RESIZE,
	ORDER_KILL,
	/* For a new supervisor. */
	ORDER_DOCTOR,
	ORDER_MAKE_VOLUME,
	ORDER_RUN,
	ORDER_CREATE,
	/* For a sandbox's supervisor, or for a new one that takes its place. */
	ORDER_TEND, /* nothing but what any new supervisor does */
	ORDER_START,
	ORDER_STOP,
	ORDER_UPDATE,
	ORDER_REMOVE,
	ORDER_EXEC,
	ORDER_EXEC_BACKGROUND,
	ORDER_ATTACH,
	ORDER_SIGNAL_TASK,
	ORDER_LIST_TASKS,
	ORDER_STATS,
	/* libvmm gives these to vmm-copy, which gives them to the supervisor like an EXEC. */
	ORDER_COPY_IN,
	ORDER_COPY_OUT,
	/* For vmm-image. config.image is the name, and the first descriptor the source, if any. */
	ORDER_IMPORT,
	ORDER_PULL,
	ORDER_BUILD,
	/* From the supervisor of `source`, on config.network, with its end of a flow. */
	ORDER_CONNECT,
	/* For a supervisor, which gives each to vmm-snapshot in turn. */
	ORDER_SNAPSHOT, /* into the draft that `tag` names */
	ORDER_SLEEP,
	ORDER_MIGRATE, /* to `source`, over the first descriptor */
	/* For vmm-snapshot. config.from is the name, and the descriptors are the stream. */
	ORDER_VERIFY,
	ORDER_EXPORT,
	ORDER_IMPORT_SNAPSHOT,
	ORDER_RECEIVE,
	/* For a new supervisor. The first descriptor is a directory with a checkpoint. */
	ORDER_FORK,
	ORDER_ARRIVE,
	ORDER_PROCEED, /* saving_protocol.h says when */
	/* For vmm-diff and vmm-audit. evidence_protocol.h says what they bring. */
	ORDER_DIFF,
	ORDER_AUDIT_KEY,
	ORDER_AUDIT_VERIFY,
	ORDER_REPORT,
	ORDER_DIGEST,
	/* From vmm-copy to the supervisor: what the copy `task` holds, as `contents`. */
	ORDER_NOTE_COPY,
	ORDER_PROCEED_UNFLUSHED, /* for PROCEED, if the guest may hold more for its disk */
	/* More for a sandbox's supervisor. */
	ORDER_EXEC_ATTACHED,
	ORDER_FEED,
	ORDER_FILE,
	ORDER_DIAL,
	ORDER_TETHER,  /* STARTED is its answer, and the connection is the tether */
	ORDER_ARRANGE, /* command.arguments are the paths of its mounts */
};

struct order {
	uint32_t kind;
	int32_t signal;
	uint16_t rows, columns;
};

enum reply_kind {
	/* The last is one of these. */
	REPLY_EXIT, /* value: the status, or 0; it may bring a descriptor */
	REPLY_TIMEOUT,
	REPLY_ERROR, /* value: an enum vmm_error_code */
	/* These come before. */
	REPLY_ELSEWHERE, /* the sandbox has a supervisor already, so ask that one */
	/* Until this, nothing has been done. For a new sandbox, the text is its id and name. */
	REPLY_ACCEPTED,
	REPLY_STARTED, /* value: the task's id */
	REPLY_WARNING,
	REPLY_FINDING, /* value: an enum vmm_verdict; text: the subject, a tab and the detail */
	REPLY_TIMING,  /* value: the time */
	REPLY_CONSOLE,
	REPLY_OOM_KILLS, /* value: how many */
	REPLY_REFUSED_FORKS,
	REPLY_PROGRESS, /* value: the bytes done; text: those to do, a space and the activity */
	REPLY_OUTPUT,	/* a line from a build's command */
	REPLY_CONSOLE_ATTACHED, /* a run has no command, even from its image */
	REPLY_STEP,		/* value: an enum saving_step */
};

/* The text of REPLY_STARTED for a copy in, if the agent has WIRE_KEEPS_HOLES. */
#define REPLY_KEEPS_HOLES "keeps holes"

/* Sent only as far as the text's NUL. The text is safe to print. */
struct reply {
	uint64_t kind, value;
	char text[16 * KIB];
};

/* What a request for a task brings. */
enum request_fd {
	REQUEST_STDIO,
	REQUEST_DONE = 3, /* closed after the final reply */
	REQUEST_FD_COUNT,
};

/* Among the flags of a CREATE. The sandbox never gets to be lasting, and boots no init. */
#define REQUEST_FOR_BUILD 1
/* Of a SNAPSHOT, beside the public ones. The answer has the secrets and proxies. */
#define REQUEST_FOR_FORK 0x100
/* Likewise, with VMM_SNAPSHOT_DISK_ONLY. It is only to be compared, so any sandbox will do. */
#define REQUEST_FOR_DIFF 0x200
/* Of a COPY_OUT, to a file system with no hard links: each name of a file brings its contents. */
#define REQUEST_PLAIN_COPY 0x4000

/* For a DOCTOR: the status with which a supervisor answers, and then vmm-doctor's flag. */
#define DOCTOR_CAN_BOOT 1

#define REQUEST_MAX_CONTENTS 256

enum copy_cause {
	COPY_OTHER_CAUSE,
	COPY_OVER_LIMIT,
	COPY_VIOLATION, /* of the unpacker's filter */
};

struct request_contents {
	uint64_t files, bytes;
	const char *digest;
	const char *const *lines; /* "SHA256 SIZE PATH" for each of the first files */
	const char *failure;	  /* in place of all those, why not all was delivered */
	uint64_t cause;
};

/* Each kind of order uses a few of these. config.name names the sandbox or the volume. */
struct request {
	enum order_kind kind;
	struct vmm_config config;
	struct vmm_command command;
	struct vmm_copy copy;
	struct vmm_file_options file;
	struct vmm_image_options image;
	struct vmm_diff diff;
	struct request_contents contents;
	const char *source, *tag; /* of an import or a build */
	const char *id;		  /* the sandbox's, if it matters that it is the same one */
	uint64_t task, signal, grace_ms, flags, protocol, port;

	/* For the receiver. */
	int fds[REQUEST_FD_COUNT];
	char *text;
};

/* FDS is NULL, or has REQUEST_FD_COUNT. Fails with EPIPE in errno if the peer has gone. */
int request_send(int socket, const struct request *request, const int *fds, struct error *err);

/* 1 with a request, 0 if the peer has gone, or -1. In each case, request_free() must follow. */
int request_receive(int socket, struct request *request, struct error *err);
void request_free(struct request *request);

static inline bool request_wants_gateway(const struct vmm_config *config)
{
	return config->allow || config->deny || config->secrets || config->publish ||
	       config->network || config->ceiling;
}

/* ITEMS are the disks or the volumes of a struct vmm_config. */
bool request_has_writable(const char *const *items);

/* The names of those that a gateway heeds, beside its secrets. */
extern const char *const request_host_variables[];

/* What STATS and LIST_TASKS answer, in a file that comes with the final reply. */
extern const struct field stats_fields[], task_info_fields[];

/* Likewise for a fork, of a struct vmm_config. */
extern const struct field inheritance_fields[];

/* For the tables of structs that have a `config` and a `command`. */
/* clang-format off */
#define CONFIG_FIELDS(owner)                     \
	FIELD(owner, config.name),               \
	FIELD(owner, config.labels),             \
	FIELD(owner, config.kernel),             \
	FIELD(owner, config.initrd),             \
	FIELD(owner, config.append),             \
	FIELD(owner, config.rootfs),             \
	FIELD(owner, config.disks),              \
	FIELD(owner, config.volumes),            \
	FIELD(owner, config.cpus),               \
	FIELD(owner, config.memory_bytes),       \
	FIELD(owner, config.vsock),              \
	FIELD(owner, config.tap),                \
	FIELD(owner, config.ip),                 \
	FIELD(owner, config.gateway),            \
	FIELD(owner, config.jail),               \
	FIELD(owner, config.boot_timeout_ms),    \
	FIELD(owner, config.agent_timeout_ms),   \
	FIELD(owner, config.copy_in),            \
	FIELD(owner, config.copy_out),           \
	FIELD(owner, config.copy_limit_bytes),   \
	FIELD(owner, config.read_only),          \
	FIELD(owner, config.disk_bytes),         \
	FIELD(owner, config.ttl_ms),             \
	FIELD(owner, config.pids),               \
	FIELD(owner, config.cpu_quota_percent),  \
	FIELD(owner, config.disk_bytes_per_s),   \
	FIELD(owner, config.net_bytes_per_s),    \
	FIELD(owner, config.log_bytes),          \
	FIELD(owner, config.image),              \
	FIELD(owner, config.entrypoint),         \
	FIELD(owner, config.init),               \
	FIELD(owner, config.cloud_init),         \
	FIELD(owner, config.allow),              \
	FIELD(owner, config.deny),               \
	FIELD(owner, config.secrets),            \
	FIELD(owner, config.publish),            \
	FIELD(owner, config.network),            \
	FIELD(owner, config.from),               \
	FIELD(owner, config.idle_ms),            \
	FIELD(owner, config.audit_sinks),        \
	FIELD(owner, config.evidence),           \
	FIELD(owner, config.ceiling),            \
	FIELD(owner, command.environment),       \
	FIELD(owner, command.directory),         \
	FIELD(owner, command.user),              \
	FIELD(owner, command.output_bytes)
/* clang-format on */
