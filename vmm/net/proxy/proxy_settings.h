/*
 * The supervisor's settings for all flows, and the checks that follow from them and a flow's spec.
 */
#pragma once

#include "buffer.h"
#include "gateway_protocol.h"

extern struct proxy_settings settings;

/* Takes TEXT. The supervisor cuts every flow that has secrets before it changes those. */
int settings_load(char *text, size_t size, struct error *err);

/* Fails unless the guest may claim this name. CLAIMED is SIZE arbitrary bytes. */
int spec_check_name(const struct flow_spec *spec, const char *what, const char *claimed,
		    size_t size, struct error *err);

/* Whether the flow must be TLS or HTTP, since only those have a name to check. */
bool spec_needs_name(const struct flow_spec *spec);

/* Adds the Proxy-Authorization header, if the flow's upstream proxy has a login. */
void spec_write_login(const struct flow_spec *spec, struct buffer *head);
