/*
 * The messages between a supervisor and its monitor, which come from the same build.
 *
 * The first is a monitor_config. Orders then go down, and events come up. A monitor may have been
 * taken over, so the supervisor treats each event as the guest's own words.
 */
#pragma once

#include "boot.h"
#include "jail.h"

enum monitor_fd {
	MONITOR_FD_KVM,
	MONITOR_FD_KERNEL,
	MONITOR_FD_ARCHIVES,
	MONITOR_FD_CONSOLE = MONITOR_FD_ARCHIVES + BOOT_ARCHIVE_COUNT,
	MONITOR_FD_FRAMES,  /* a TAP, or the socket to a gateway */
	MONITOR_FD_TRAFFIC, /* holds a struct traffic */
	MONITOR_FD_IMAGES,
	MONITOR_FD_LAYERS = MONITOR_FD_IMAGES + LAYOUT_MAX_DISKS,
	MONITOR_FD_COUNT = MONITOR_FD_LAYERS + LAYOUT_MAX_DISKS,
};

/* 0 is no limit. That of the network holds for each direction. */
struct monitor_rates {
	uint64_t disk_bytes_per_s, net_bytes_per_s;
};

struct monitor_config {
	struct jail_ticket ticket;
	bool strict; /* start no guest unless the jail has every layer */
	bool probe;  /* start no machine at all: enter the jail, report and exit */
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
	MONITOR_PLUG, /* the attached socket is the network card's, which has had none */
};

struct monitor_order {
	uint32_t kind, guest_port, ticket;
	struct monitor_rates rates;
};

enum monitor_event_kind {
	MONITOR_READY, /* jailed, with the seccomp listener attached; the guest has not run yet */
	MONITOR_FAILED,
	MONITOR_STOPPED, /* sent after the last of the console's output */
	MONITOR_FAULT,	 /* a driver broke a device's rules */
	MONITOR_DIAL,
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
			jail_layers layers;
			uint64_t milestones_ns[MONITOR_MILESTONE_COUNT];
		} ready;
		uint32_t stop;
		struct {
			uint32_t ticket, guest_port, host_port;
		} dial;
	};
	/* With READY, why there is no io_uring, or nothing. Otherwise, what went wrong. */
	char text[208];
};
