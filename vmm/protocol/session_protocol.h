/*
 * The messages between a supervisor and its session, the jailed process that reads the guest.
 *
 * The supervisor decides when a task starts, is killed or is given up, and keeps every time limit.
 * The session moves the bytes and reports what the agent has said. It may have been taken over, so
 * its events count as the guest's word: supervisor/session_reader.c checks each of them.
 */
#pragma once

#include "wire.h"

#define SESSION_BACKLOG_BYTES MIB	       /* kept of each output of a background command */
#define SESSION_MAX_TASKS (5 * WIRE_MAX_TASKS) /* with those that have finished */
#define SESSION_MAX_ATTACHMENTS 256
#define SESSION_MAX_FDS 4 /* with one request */

/* The session replies to those marked "Answered" with SESSION_ANSWER, in order. */
enum session_request_kind {
	/* About the guest. These are repeated to the agent on each new connection. */
	SESSION_BEGIN_GUEST, /* id: its number; guest; fds: its console, and any input and output */
	SESSION_RESTORED,    /* restored */
	SESSION_CONNECT,     /* fd: a connection from the agent */
	SESSION_DISCONNECT,
	SESSION_DISTRUST, /* Start no more tasks, and ignore what the agent says of them. */
	SESSION_PING,
	SESSION_SYNC,
	SESSION_SET_PIDS,    /* value: the limit */
	SESSION_SET_NETWORK, /* value: the size of the configuration; fd: a file that holds it */
	SESSION_PURGE,	     /* id: a finished task, whose processes are to be killed */
	SESSION_CLONING,     /* id: its number; cloning; fd: for the bitmap of free pages */
	SESSION_SHUT_DOWN,   /* value: the grace, in milliseconds */
	SESSION_END_GUEST,   /* Answered. value: whether its tasks go on in a restored guest */

	/* About the task with this id. */
	SESSION_OPEN_TASK,    /* task; fds: a file with the payload of START, and any stdio */
	SESSION_CONTROL_TASK, /* control */
	SESSION_SIGNAL_TASK,  /* value: the signal */
	SESSION_DROP_TASK,    /* The session drops a foreground task itself when it finishes. */

	/* About the attachment with this id. */
	SESSION_ATTACH, /* attach; fds: stdio */
	SESSION_DETACH,

	/* About the saved task state. A session that is paused only takes requests. */
	SESSION_PAUSE, /* Answered. value: whether to flush the transcripts first */
	/*
	 * Answered, and resumes. fds: a file with a session_saved_head, its names and its tasks;
	 * and an empty file for the result.
	 */
	SESSION_SAVE,
	SESSION_LOAD, /* Answered after the SAVED events, and pauses. value: the size; fd: a file */
	SESSION_RESUME,
};

/* What the supervisor wants of a task. No flag is ever taken back. */
enum session_control_flag {
	CONTROL_TASK_START = 1 << 0,
	CONTROL_TASK_END_INPUT = 1 << 1,
	CONTROL_TASK_KILL = 1 << 2,
	CONTROL_TASK_GIVE_UP =
		1 << 3, /* Expect no more from the guest, but deliver what has come. */
	CONTROL_TASK_ORPHAN = 1 << 4, /* The agent is to forget it. */
	CONTROL_TASK_DROP_OUTPUT = 1 << 5,
};

struct session_request {
	uint32_t kind, id;
	union {
		uint64_t value;
		struct session_guest {
			uint64_t pids; /* the limit that its setup file has */
			uint32_t next_task;
			bool has_agent, has_init;
			bool has_past; /* An earlier session has served it. */
		} guest;
		struct wire_restored restored;
		struct session_cloning {
			uint16_t type; /* of the frame to send */
			uint64_t bitmap_bytes;
		} cloning;
		struct session_task {
			uint64_t start_bytes, window_bytes, output_limit;
			uint32_t terminal;
			bool background, takes_input, is_agent_request;
		} task;
		struct session_control {
			uint32_t flags, terminal;
		} control;
		struct session_attach {
			uint32_t task;
			bool reads_output; /* If not, it only feeds the input. */
			bool ends_input;   /* The command's input ends when this one does. */
		} attach;
	};
};

/* The supervisor's part of the saved task state. It goes out with SAVE, and comes back at LOAD. */
struct session_saved_head {
	uint64_t next_task;
	struct wire_limit_counters counters;
	uint64_t names, forgotten_names, tasks;
	struct wire_boot_id boot_id;
};

struct session_saved_name {
	uint64_t address; /* 0 if it is the usual one for this place in the list */
	char text[256], peer[128];
};

struct session_saved_task {
	uint64_t id, terminal, takes_input, output_limit;
	uint64_t started_at_ms, ended_at_ms, deadline_at_ms;
	struct wire_limit_counters counters;
	uint64_t running, killed, exited, finished;
	uint64_t has_outcome, kind, status;
	char title[256], reason[1024];
};

/* Each names the member of session_event that it has, if any. */
enum session_event_kind {
	/* About the guest whose number is the id. */
	SESSION_GREETED, /* value: the agent's abilities */
	SESSION_BOOTED,	 /* text: what went wrong, if anything */
	SESSION_DISCONNECTED,
	SESSION_AGENT_FAILED, /* text: how it has broken the protocol */
	SESSION_PONG,
	SESSION_SYNCED,
	SESSION_CLONING_DONE, /* cloning */
	SESSION_COUNTERS,     /* counters */
	SESSION_PROGRAM,      /* program */
	SESSION_UNROUTED,
	SESSION_CONSOLE_LINE, /* text */
	SESSION_CONSOLE_LOST_READER,
	SESSION_CONSOLE_DRAINED,
	/* The console has explained one of these. text: the explanation */
	SESSION_GROW_FAILURE,
	SESSION_BOOT_FAILURE,
	SESSION_PANIC,
	SESSION_LAST_LINES, /* text; it comes before the answer to END_GUEST */

	/* The rest are not about one guest. */
	SESSION_TASK_STATUS, /* id: the task; status */
	SESSION_TASK_OUTPUT, /* id: the task; output */
	SESSION_DETACHED,    /* id: the attachment; value: the bytes of output that it has missed */
	SESSION_INPUT,	     /* A task has got input since the last SAVE or END_GUEST. */
	SESSION_SAVED_HEAD,
	SESSION_SAVED_NAME,
	SESSION_SAVED_TASK,
	SESSION_ANSWER, /* text: why the request has failed, if it has */
	SESSION_EVENT_KINDS,
};

enum session_status_flag {
	STATUS_TASK_RUNNING = 1 << 0,
	STATUS_TASK_EXITED = 1 << 1,	      /* with `status` and `reason` */
	STATUS_TASK_OUTPUT_COMPLETE = 1 << 2, /* All its output has come from the guest. */
	STATUS_TASK_OVER_LIMIT = 1 << 3,
	STATUS_TASK_INPUT_ENDED = 1 << 4,
	STATUS_TASK_FAILED = 1 << 5,  /* Its streams could not be set up, for this `reason`. */
	STATUS_TASK_DRAINED = 1 << 6, /* Its streams are closed, and `bytes` counts them. */
};

#define SESSION_TRANSCRIPT_BYTES (16 * KIB) /* of the start of a stream, and of its end */

/* A message ends with the member that its kind names. A `text` is sent only as far as its NUL. */
struct session_event {
	uint32_t kind, id;
	union {
		uint64_t value;
		char text[16 * KIB];
		struct wire_limit_counters counters;
		struct session_cloning_done {
			uint32_t number, has_succeeded;
			struct wire_boot_id boot_id;
			char programs[WIRE_NAMES_MAX_BYTES];
		} cloning;
		struct session_program {
			uint32_t task, flags;
			struct wire_program ids;
			char text[WIRE_PROGRAM_MAX_BYTES]; /* Its path and arguments, with NULs. */
		} program;
		struct session_status {
			uint32_t flags, status;
			uint64_t bytes[3];
			char reason[512];
		} status;
		struct session_output {
			uint64_t is_stderr, skipped_bytes;
			char text[SESSION_TRANSCRIPT_BYTES * sizeof("\\xNN")];
		} output;
		struct session_saved_head head;
		struct session_saved_name name;
		struct session_saved_task task;
	};
};

#define SESSION_EVENT_HEADER_BYTES offsetof(struct session_event, value)
