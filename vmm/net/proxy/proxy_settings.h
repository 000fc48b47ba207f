/* What the supervisor has laid down: for all flows, and for one. */
#pragma once

#include "buffer.h"
#include "gateway_protocol.h"

extern struct proxy_settings settings;

/* Takes TEXT. No flow that has secrets may outlive a change to those. */
int settings_load(char *text, size_t size, struct error *err);

/* In these, SPEC is the flow's GATEWAY_CARRY. */

/* Fails unless the guest may claim this name, which is SIZE bytes and may be anything. */
int spec_check_name(const struct flow_spec *spec, const char *what, const char *claimed,
		    size_t size, struct error *err);

/* Whether the flow must be TLS or HTTP, since only those have a name to check. */
bool spec_needs_name(const struct flow_spec *spec);

/* The header for the flow's proxy, if that needs one. */
void spec_write_login(const struct flow_spec *spec, struct buffer *head);
