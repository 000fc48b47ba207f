/* Checks an event from the monitor, which may be hostile. tests/fuzz/jail.c fuzzes this. */
#pragma once

#include "monitor_protocol.h"

/*
 * Returns false if EVENT is malformed, or out of place in a monitor that IS_READY or not. Otherwise
 * its kind and its stop are members of their enums, and its text is printable ASCII. Every value
 * is valid for its other fields.
 */
bool monitor_event_check(struct monitor_event *event, bool is_ready);
