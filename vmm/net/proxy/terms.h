/* What the supervisor has laid down: for all flows, and for one. */
#pragma once

#include "buffer.h"
#include "gateway_protocol.h"

extern struct relay_settings settings;

/* Takes TEXT. No flow that has secrets may outlive a change to those. */
int terms_settle(char *text, size_t size, struct error *err);

/* In these, TERMS is the flow's GATEWAY_CARRY. */

/* Fails unless the guest may claim this name, which is SIZE bytes and may be anything. */
int terms_check_name(const struct gateway_message *terms, const char *what, const char *claimed,
		     size_t size, struct error *err);

/* Whether the flow must be TLS or HTTP, since only those have a name to check. */
bool terms_need_name(const struct gateway_message *terms);

/* The header for the flow's proxy, if that needs one. */
void terms_write_login(const struct gateway_message *terms, struct buffer *head);
