/*
 * The supervisor's one event loop, on its one thread. Nothing in it ever waits for a guest. It
 * blocks only on the host's disk, on a child that it has told to end, and briefly on an audit sink.
 */
#pragma once

#include "request.h"

/* Serves the sandbox that REQUEST names or makes, for as long as that needs a supervisor. */
void loop_serve(struct request request);
