/* The supervisor's event loop. It has one thread, and nothing in it waits for a guest or a child.
 */
#pragma once

#include "request.h"

/* Serves the sandbox that REQUEST names or makes, for as long as that needs a supervisor. */
void loop_serve(struct request request);
