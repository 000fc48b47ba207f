#pragma once

#include "supervisor_protocol.h"

/* Runs the request to its end, removes all trace of it, and reports how it went. */
void sandbox_run(const struct request *request, const int stdio[3]);
