/* Checks what the monitor reports, since it may be hostile. tests/fuzz/jail.c fuzzes this. */
#pragma once

#include "monitor_protocol.h"
#include "traffic.h"

/*
 * Returns false if EVENT is malformed, or out of place in a monitor that IS_READY or not. Otherwise
 * its kind and its stop are members of their enums, and its text is printable ASCII. Every value
 * is valid for its other fields.
 */
bool monitor_event_check(struct monitor_event *event, bool is_ready);

/* Reads the counters that the monitor keeps in FD. Each write error is 0 or a known errno. */
struct traffic monitor_event_read_traffic(int fd);
