/* A container's sandbox, and all that it is made from. */
#pragma once

#include "host.h"
#include "operator_config.h"

struct guest {
	const struct args *args;
	struct container *container;
	struct bundle *bundle;
	struct operator_config operator_config;
	struct vmm_sandbox *sandbox; /* NULL for a pod's pause container, which needs no VM */
	struct vmm_task *task;	     /* NULL until the container is started */
};

/* Enters the container's namespaces, runs the creation hooks, and makes the sandbox. */
int guest_make(struct guest *guest, struct error *err);
