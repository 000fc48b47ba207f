/* Learns of each program that starts from Linux's audit system, in a kernel that is not ours. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "exec_log.h"

/* Asks for reports of processes that are made from now on. Returns the socket to poll, or -1. */
int kernel_audit_open(void);

/* Returns 1 for a record, 0 for a message that completes none, and -1 if there is no message. */
int kernel_audit_read(struct exec_record *record);

/* Sends a mark through the kernel's queue, behind all earlier programs. Marks must increase. */
void kernel_audit_send_mark(uint64_t mark);

/* The last mark that has come back, or that is no longer expected to. */
uint64_t kernel_audit_passed_mark(void);

/* Sends a mark again or gives up on it, if it is overdue. Returns when to call this next. */
uint64_t kernel_audit_check_mark(void);

void kernel_audit_erase_message(void);
