/*
 * The messages between a supervisor and its monitor, which come from the same build.
 *
 * The first is a monitor_config. Orders then go down, and events come up. A monitor may have been
 * taken over, so the supervisor treats each event as the guest's own words.
 */
#pragma once

#include "boot.h"
#include "jail.h"
#include "layer.h"

enum monitor_fd {
	MONITOR_FD_KVM,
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

/* 0 is no limit. That of the network holds for each direction. */
struct monitor_rates {
	uint64_t disk_bytes_per_s, net_bytes_per_s;
};

struct monitor_config {
	bool strict;	  /* start no guest unless the jail has every layer */
	bool probe;	  /* start no machine at all: enter the jail, report and exit */
	bool is_savable;  /* it may get the orders for that, and its filter allows them */
	bool is_restored; /* it boots nothing, and its first order is LOAD */
	bool is_clone;	  /* a guest that is restored gets the generation id too */
	struct boot_plan boot;
	struct {
		bool read_only, scratch;
		uint64_t size; /* if it is to be larger than its image */
	} disks[LAYOUT_MAX_DISKS];
	uint64_t largest_file_bytes; /* of those that it may write */
	struct monitor_rates rates;
	uint8_t mac[6];
	/* Those that are not -1 come with the message, in this order. */
	int fds[MONITOR_FD_COUNT];
};

enum monitor_order_kind {
	MONITOR_CALL,	/* connect the attached socket to guest_port */
	MONITOR_ANSWER, /* to the dial with this ticket: the attached socket, or none to refuse */
	MONITOR_SET_RATES,
	MONITOR_PLUG,	 /* the NIC gets the attached socket */
	MONITOR_ISOLATE, /* unplug the NIC, and keep only the vsock connections to host_port */
	MONITOR_START, /* the first, unless it is restored: the log has begun, so the guest may run
			*/
	MONITOR_LOAD, /* the machine's state is in the attached file; with HELD, it awaits RESUME */
	/* For a monitor that is savable. */
	MONITOR_HOLD,	/* stop the vCPUs, and nothing else */
	MONITOR_PAUSE,	/* bring all to rest, and then send PAUSED with this ticket */
	MONITOR_RESUME, /* after any of the last three */
	MONITOR_COPY,	/* write to the attached stream what has changed since the last copy */
	/* For one that is paused. disk.h says what they do to the root with the attached file. */
	MONITOR_PUSH_LAYER,
	MONITOR_MERGE_LAYERS,
	/* For any monitor. */
	MONITOR_KEEP_RESERVE, /* the attached file, as device_host.h describes it */
};

/* To start KVM's log of written pages. The supervisor lets it pass once for each region of RAM. */
#define MONITOR_LOGGING_RULE JAIL_ASK_IF(ioctl, 1, KVM_SET_USER_MEMORY_REGION)

enum monitor_flag {
	MONITOR_HELD = 1,
	MONITOR_FLUSH = 2, /* PAUSE: sync the disks too */
	/* For COPY. */
	MONITOR_ALL = 4,	/* take all as changed */
	MONITOR_WITH_ROOT = 8,	/* say which blocks of the root's layer have changed, too */
	MONITOR_WITH_STATE = 16 /* it is paused, so this copy is whole */
};

struct monitor_order {
	uint32_t kind, guest_port, host_port, ticket, flags, kept;
	struct monitor_rates rates;
	/* For LOAD of a clone: in this range of its memory, random bytes replace the old id. */
	struct monitor_boot_id {
		uint64_t address, size, old[2];
		uint8_t fresh[16];
	} boot_id;
};

/* A copy is a series of pieces, in the order of these kinds and then of their offsets. */
enum monitor_piece_kind {
	MONITOR_PAGES,	    /* of RAM, counted as if it had no hole */
	MONITOR_ZERO_PAGES, /* no bytes follow; these mix with the other pages */
	MONITOR_ROOT_MAP,   /* a block of a bitmap of the changed blocks */
	MONITOR_END,	    /* with the machine's state, if that was asked for */
	MONITOR_FAILURE,    /* in place of all else, with the reason */
};

#define MONITOR_MAX_PIECE_BYTES MIB

struct monitor_piece {
	uint32_t kind, size;
	uint64_t offset;
};

enum monitor_event_kind {
	MONITOR_READY,	 /* The jail is sealed, and the guest has not run yet. */
	MONITOR_STOPPED, /* sent after the last of the console's output */
	MONITOR_FAULT,	 /* a driver broke a device's rules */
	MONITOR_DIAL,
	MONITOR_PAUSED, /* with a text if the disks could not be synced */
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
		uint32_t stop, ticket, needs_reset;
		struct {
			uint32_t ticket, guest_port, host_port;
		} dial;
	};
	/* With READY, why there is no io_uring, or nothing. Otherwise, what went wrong. */
	char text[208];
};
