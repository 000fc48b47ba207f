/* The state of a save, which the files of this folder share. save.h is their interface. */
#pragma once

#include "clients.h"
#include "helper.h"
#include "lost_writes.h"
#include "network.h"
#include "record_writer.h"

enum save_kind {
	SAVE_SNAPSHOT,
	SAVE_SLEEP,
	SAVE_MIGRATION,
};

/* In the order in which they come. A save skips those that it has no use for. */
enum save_phase {
	SAVE_COPYING,	/* The guest runs, while its memory is copied. */
	SAVE_SCRUBBING, /* The agent erases unused memory, or lists the free pages. */
	SAVE_SYNCING,	/* The guest writes out its files. */
	SAVE_FREEZING,	/* The agent freezes the guest's programs. */
	SAVE_PAUSING,
	SAVE_PAUSING_SESSION,
	SAVE_WRITING_TASKS, /* The session writes the saved task state. */
	SAVE_PAUSED,
	SAVE_HANDED_OVER, /* The guest may be running on another host. */
	SAVE_RESUMED,
};

/* The parts of the sandbox that are saved. None of them goes away during a save. */
struct save_source {
	bool is_run;
	struct record_writer *writer;
	struct events *events;
	struct clients *clients;
	struct tasks *tasks;
	struct guest *guest; /* It is NULL if only the disk of a sandbox at rest is saved. */
	struct lost_writes *lost_writes;
	struct network *network;
};

struct save {
	struct save_source of;
	enum save_kind kind;
	bool is_disk_only, is_for_fork, is_for_diff;
	char name[256];

	struct helper helper;
	bool has_reply;
	int copies; /* The monitor's end of the stream on which it sends memory. */
	uint32_t copy_flags;
	uint32_t id; /* It tells the monitor's answers to this save from earlier ones. */

	enum save_phase phase;
	uint64_t deadline_ns;  /* The end of the phase, or of a turn of running or being held. */
	uint64_t hold_percent; /* The share of the time for which a busy guest is held. */
	bool is_held;
	uint64_t paused_ns, pause_ns;
	bool is_unflushed;     /* The guest has not written out its files. */
	uint64_t task_changes; /* The session's count when the guest was paused. */
	int tasks_file;	       /* What the session writes, or -1. */
	char frozen[CHAIN_TEXT_BYTES],
		memory[CHAIN_TEXT_BYTES]; /* The chains, as the helper has them. */
};
