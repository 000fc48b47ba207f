/* Gives the session its turn in the loop, and acts on its end. */
#pragma once

#include "sandbox.h"

/* Takes in the session's events. If it has died or misbehaved, its tasks and its guest fail. */
void session_pump(struct sandbox *sandbox);

/* For a supervisor that exits. Waits, for a bounded time, for what the log still lacks. */
void session_pump_to_end(struct sandbox *sandbox);
