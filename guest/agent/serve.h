/* The agent's event loop. */
#pragma once

#include "error.h"

/* Runs tasks for the supervisor until it is time to shut down. Returns the command for reboot(). */
int serve(int *how, struct error *err);
