/* Between the three files that are the supervisor's end of saving_protocol.h. */
#pragma once

#include "sandbox.h"
#include "saving_protocol.h"

/* saving_begin.c. The second puts in front of ERR what was being done, and returns -1. */
void saving_end_helper(struct saving *saving);
int saving_explain(const struct sandbox *sandbox, struct error *err);

/* saving.c */
void saving_resume(struct sandbox *sandbox);

/* saving_end.c. The second returns whether the guest is left paused, as it may run elsewhere. */
int saving_finish(struct sandbox *sandbox, struct error *err);
bool saving_give_up(struct sandbox *sandbox, struct error *err);
