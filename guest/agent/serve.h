#pragma once

#include "error.h"

/* Runs tasks for the supervisor, and returns 0 when it asks for a shutdown. */
int serve(struct error *err);
