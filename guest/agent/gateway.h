/* The guest's side of the gateway: its name server, its placeholders and whom it trusts. */
#pragma once

#include "error.h"

/* The first while the initramfs is the root, and the second once the real one is ready. */
int gateway_read(struct error *err);
int gateway_start(struct error *err);

/* Takes a brief as wire.h has it, now or in place of the last. */
int gateway_join(const void *text, size_t size, struct error *err);

bool gateway_has_joined(void);

/* For a command, before and after its own variables are set. */
void gateway_export_trust(void);
void gateway_export_placeholders(void);

/* Before each command, since the last may have installed other authorities. */
void gateway_refresh_trust(void);

/* Whether a guest that has no network has tried to use one, since this was last asked. */
bool gateway_was_missed(void);
