/*
 * The guest's side of the gateway: its name server, the secrets' placeholders and the trusted CAs.
 */
#pragma once

#include "error.h"

/* Applies the setup's configuration, if the guest has a gateway, once the root is ready. */
int gateway_start(struct error *err);

/* Applies a network configuration as wire.h has it, in place of any earlier one. */
int gateway_join(const void *text, size_t size, struct error *err);

bool gateway_has_joined(void);

/* A command calls the first before its own variables are set, and the second after. */
void gateway_export_trust(void);
void gateway_export_placeholders(void);

/* Call this before each command, since the last one may have installed other CAs. */
void gateway_refresh_trust(void);

/* Whether a guest that has no network has tried to use one, since this was last asked. */
bool gateway_was_missed(void);
