/*
 * The messages between libvmm and a supervisor, over a SOCK_SEQPACKET socket. The supervisor ends
 * its sandbox when that closes.
 */
#pragma once

#include "error.h"
#include "vmm.h"

#define SUPERVISOR_CLIENT_FD 3

/* Exit statuses that are not a command's own. */
enum {
	STATUS_TIMEOUT = 124,
	STATUS_FAILED = 125,
	STATUS_SIGNAL_BASE = 128
};

enum order_kind {
	/* The first is one of these. */
	ORDER_RUN, /* with ORDER_RUN_FDS descriptors */
	ORDER_DOCTOR,
	/* These may follow RUN. */
	ORDER_SIGNAL,
	ORDER_RESIZE,
	ORDER_KILL,
};

enum {
	ORDER_RUN_REQUEST = 3,
	ORDER_RUN_FDS
}; /* after the task's three streams */

struct order {
	uint32_t kind;
	int32_t signal;
	uint16_t rows, columns;
};

enum report_kind {
	REPORT_STARTED,
	REPORT_WARNING,
	REPORT_FINDING, /* value: an enum vmm_verdict; text: the subject, a tab and the detail */
	REPORT_TIMING,	/* value: the time */
	REPORT_CONSOLE,
	/* The last is one of these. */
	REPORT_EXIT, /* value: the status */
	REPORT_TIMEOUT,
	REPORT_ERROR, /* value: an enum vmm_error_code */
};

/* Sent only as far as the text's NUL. The text is safe to print. */
struct report {
	uint64_t kind, value;
	char text[16 * KIB];
};

struct request {
	struct vmm_config config;
	struct vmm_command command;
};

/* Returns a new file that holds REQUEST, or -1. */
int request_write(const struct request *request, struct error *err);

/* What REQUEST then points to is never freed. */
int request_read(int fd, struct request *request, struct error *err);
