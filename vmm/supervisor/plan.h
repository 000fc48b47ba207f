/* Turns a request into a monitor's configuration, and finds every mistake in it on the way. */
#pragma once

#include "monitor_protocol.h"
#include "supervisor_protocol.h"

/* Opens all that the machine needs except /dev/kvm and the console. */
int plan_machine(const struct request *request, struct monitor_config *monitor, struct error *err);
