/*
 * The messages between a supervisor and its monitor, which come from the same build.
 *
 * The first is a monitor_config. Then the supervisor sends requests, and the monitor sends events.
 * A monitor may have been taken over, so the supervisor trusts its events no more than the guest.
 */
#pragma once

#include "boot.h"
#include "jail.h"
#include "layer.h"

enum monitor_fd {
	MONITOR_FD_KVM,
	MONITOR_FD_CACHED_KERNEL, /* if there is one, it is resumed and nothing boots */
	MONITOR_FD_KERNEL,
	MONITOR_FD_ARCHIVES,
	MONITOR_FD_CONSOLE = MONITOR_FD_ARCHIVES + BOOT_ARCHIVE_COUNT,
	MONITOR_FD_FRAMES,  /* a TAP, or the socket to a gateway */
	MONITOR_FD_TRAFFIC, /* holds a struct traffic */
	MONITOR_FD_IMAGES,
	MONITOR_FD_LAYERS = MONITOR_FD_IMAGES + LAYOUT_MAX_DISKS,
	MONITOR_FD_FROZEN = MONITOR_FD_LAYERS + LAYOUT_MAX_DISKS, /* the root's, the lowest first */
	MONITOR_FD_MEMORY = MONITOR_FD_FROZEN + LAYER_MAX_FROZEN, /* a saved guest's, likewise */
	MONITOR_FD_COUNT = MONITOR_FD_MEMORY + LAYER_MAX_FROZEN,
};

/* A rate of 0 is no limit. The network's rate holds for each direction. */
struct monitor_rates {
	uint64_t disk_bytes_per_s, net_bytes_per_s;
};

struct monitor_config {
	bool strict;	  /* Start no guest unless the jail has every layer. */
	bool probe;	  /* Make no machine: only enter the jail, report and exit. */
	bool is_savable;  /* It may be asked to save, so its filter allows those calls. */
	bool is_restored; /* It boots nothing, and its first request is LOAD. */
	bool is_clone;	  /* The restored guest gets a new generation id. */
	/* The guest is to become a cached kernel. Its writes are logged, and it gets no entropy. */
	bool is_for_cache;
	struct boot_plan boot;
	struct {
		bool read_only, scratch;
		uint64_t size; /* This is set if the disk is to be larger than its image. */
	} disks[LAYOUT_MAX_DISKS];
	uint64_t largest_file_bytes; /* No file that it writes may grow past this. */
	struct monitor_rates rates;
	uint8_t mac[6];
	/* Those that are not -1 come with the message, in this order. */
	int fds[MONITOR_FD_COUNT];
};

enum monitor_request_kind {
	/* Connect the attached socket to guest_port. */
	MONITOR_CALL,
	/* Accept the dial with this id on the attached socket, or refuse it if none is attached. */
	MONITOR_ANSWER,
	MONITOR_SET_RATES,
	/* Give the NIC the attached socket. */
	MONITOR_PLUG,
	/* Unplug the NIC, and keep only the vsock connections to host_port. */
	MONITOR_ISOLATE,
	/* The first request to a monitor that boots. The log has begun, so the guest may run. */
	MONITOR_START,
	/* Load the machine's state from the attached file. With HELD, then wait for RESUME. */
	MONITOR_LOAD,

	/* These four are only for a monitor that is savable. Stop the vCPUs, and nothing else. */
	MONITOR_HOLD,
	/* Stop the vCPUs, finish the devices' I/O, and then send PAUSED with this id. */
	MONITOR_PAUSE,
	/* Let the guest go on after LOAD, HOLD or PAUSE. */
	MONITOR_RESUME,
	/* Write to the attached stream what has changed since the last copy. */
	MONITOR_COPY,

	/* These two are for a paused monitor. disk.h says what they do with the attached file. */
	MONITOR_PUSH_LAYER,
	MONITOR_MERGE_LAYERS,

	/* Keep the attached file as the reserve of disk space that device_host.h describes. */
	MONITOR_KEEP_RESERVE,

	/*
	 * Stop logging the guest's writes. The next copy starts that again, and needs MONITOR_ALL.
	 */
	MONITOR_STOP_LOGGING,
};

enum monitor_flag {
	MONITOR_HELD = 1,
	MONITOR_FLUSH = 2, /* With PAUSE, sync the disks too. */
	/* The rest are for COPY. */
	MONITOR_ALL = 4,	/* Treat everything as changed. */
	MONITOR_WITH_ROOT = 8,	/* Also say which blocks of the root's layer have changed. */
	MONITOR_WITH_STATE = 16 /* The guest is paused, so end with the machine's state. */
};

struct monitor_request {
	uint32_t kind, guest_port, host_port, id, flags, kept;
	struct monitor_rates rates;
	/* For LOAD of a clone: in this range of its memory, random bytes replace the old id. */
	struct monitor_boot_id {
		uint64_t address, size, old[2];
		uint8_t fresh[16];
	} boot_id;
};

/* A copy is a series of pieces, in the order of these kinds and then of their offsets. */
enum monitor_piece_kind {
	MONITOR_PAGES,	    /* The offset counts RAM as if it had no hole. */
	MONITOR_ZERO_PAGES, /* No bytes follow. These may come among the other pages. */
	MONITOR_ROOT_MAP,   /* This is one block of the bitmap of changed blocks. */
	MONITOR_END,	    /* It holds the machine's state, if that was asked for. */
	MONITOR_FAILURE,    /* It replaces all the other pieces, and holds the reason. */
};

#define MONITOR_MAX_PIECE_BYTES MIB

struct monitor_piece {
	uint32_t kind, size;
	uint64_t offset;
};

/* A cached kernel's file has its pages, the machine's state, a table of the pages, and this. */
struct monitor_cache_footer {
	uint64_t page_bytes, state_bytes, extent_count;
};

/* The pages lie in the order of the table. The offset is as for MONITOR_PAGES. */
struct monitor_cache_extent {
	uint64_t offset, size;
};

#define MONITOR_MAX_CACHE_EXTENTS 8192

enum monitor_event_kind {
	MONITOR_READY,	 /* The jail is sealed, and the guest has not run yet. */
	MONITOR_STOPPED, /* This follows the last of the console's output. */
	MONITOR_FAULT,	 /* A driver has broken a device's rules. */
	MONITOR_DIAL,
	MONITOR_PAUSED, /* It has a text if the disks could not be synced. */
};

enum monitor_stop {
	MONITOR_POWER_OFF,
	MONITOR_REBOOT,
	MONITOR_PANIC,
	MONITOR_TRIPLE_FAULT,
	MONITOR_KVM_ERROR,
};

enum monitor_milestone {
	MONITOR_JAILED,
	MONITOR_VM_MADE,
	MONITOR_LOADED,
	MONITOR_MILESTONE_COUNT,
};

struct monitor_event {
	uint32_t kind;
	union {
		struct {
			uint64_t milestones_ns[MONITOR_MILESTONE_COUNT];
		} ready;
		uint32_t stop, id, needs_reset;
		struct {
			uint32_t id, guest_port, host_port;
		} dial;
	};
	/* With READY, why there is no io_uring, or nothing. Otherwise, what went wrong. */
	char text[208];
};
