/* Takes the steps of a save as its helper asks for them, and waits for the guest in each. */
#pragma once

#include "save_state.h"

/* Takes the step that a REPLY_STEP asks for. */
int steps_take(struct save *save, const struct reply *reply, struct error *err);

/* Goes on to the next phase, if the guest has done its part or has had its time. */
int steps_advance(struct save *save, struct error *err);

void steps_resume_guest(struct save *save);
