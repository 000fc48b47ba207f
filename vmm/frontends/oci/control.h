/* How the other commands reach a container's shim. */
#pragma once

#include "container_shim.h"

/* Fails with VMM_ERROR_TIMEOUT if there is no reply within TIMEOUT_MS, which may be -1. */
int control_send(const struct container *container, struct shim_request request, int timeout_ms,
		 struct error *err);

/* Ends the shim, whatever it is doing. If WAITS, it returns once the shim has exited. */
void control_kill(const struct container *container, bool waits);

/* Starts the container's process, and runs the poststart hooks. */
int control_start(struct container *container, struct error *err);

/* Returns config.json as it was when the container was created, or NULL. */
json_t *control_read_spec(const struct container *container, struct error *err);
