/* Changes the options of a sandbox that exists. */
#pragma once

#include "sandbox.h"

/*
 * Makes all of the CHANGES, or none.
 * Returns 1, or 0 if it must be called again in a later turn of the loop, or -1.
 */
int update_sandbox(struct sandbox *sandbox, const struct vmm_config *changes, struct error *err);
