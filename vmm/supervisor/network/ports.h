/* The host's ports that -p publishes. */
#pragma once

#include "network_options.h"
#include "pollset.h"

struct ports {
	uint64_t pause_until_ns;
	size_t count;
	struct port {
		struct port_option option;
		int listener;
		bool has_caller;
	} items[OPTIONS_MAX_PORTS];
};

/* Listens on these and no others, or fails and changes nothing. TEXTS may be NULL. */
int ports_set(struct ports *ports, const char *const *texts, struct error *err);

bool ports_have(const struct ports *ports, const struct port_option *option);

void ports_watch(struct ports *ports, struct pollset *set);

/* Returns a caller's socket, or -1. */
int ports_accept(struct ports *ports, struct port *port, struct address *caller);
