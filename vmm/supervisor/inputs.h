/* Logs what a guest boots from. A large root whose digest is not known gets it meanwhile. */
#pragma once

#include "events.h"
#include "helper.h"
#include "monitor_protocol.h"
#include "pollset.h"

struct inputs {
	struct helper helper;
	bool has_report;
};

/* For a machine that has been planned, and still has all its descriptors. */
int inputs_log(struct inputs *inputs, const struct monitor_config *machine, struct events *events,
	       struct error *err);

void inputs_watch(struct inputs *inputs, struct pollset *set);
void inputs_pump(struct inputs *inputs, struct events *events);
