/* The end of a sandbox. All but its log is removed, and the log says what was seen to have gone. */
#pragma once

#include "sandbox.h"

/* The state is STATE_ERASING. EVIDENCE_DRAFT is that of a run which leaves evidence, or NULL. */
int removal_erase(struct sandbox *sandbox, const char *evidence_draft, struct error *err);
