/* The shim of a container's first process. It owns the sandbox, and ends with the container. */
#pragma once

#include "guest.h"

/* A request on the shim's socket. The reply is a struct error, whose text is empty on success. */
struct shim_request {
	enum shim_request_kind {
		SHIM_START,
		SHIM_SIGNAL,
		SHIM_PAUSE,
		SHIM_RESUME,
	} kind;
	int signal;
};

/* Call this in the child of shim_fork(). */
_Noreturn void container_shim_run(struct guest *guest, int reply);
