/* What the supervisor tells libvmm. If that has gone, the event loop finds out. */
#pragma once

#include "supervisor_protocol.h"

/* The text is escaped, so it may hold anybody's words. */
PRINTF_LIKE(3) void report(enum report_kind kind, uint64_t value, const char *format, ...);

PRINTF_LIKE(3)
void report_finding(const char *subject, enum vmm_verdict verdict, const char *format, ...);

/* The step with this name has just been done. */
void report_timing(const char *name);

/* Sends a report that the caller has made safe. */
void report_send(const struct report *message);
