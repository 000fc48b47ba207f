/* Has the session write the saved task state, which session/saved_state.h describes. */
#pragma once

#include "agent.h"
#include "names.h"

/*
 * The session must have answered SESSION_PAUSE. Returns a file, which holds the state once the
 * session has answered again. It has no copies, and no command that the guest has not been sent.
 */
int saved_tasks_write(const struct agent *agent, const struct names *names, struct error *err);
