#pragma once

#include "choices.h"
#include "host.h"

struct keeper {
	const struct words *words;
	struct container *container;
	struct bundle *bundle;
	struct choices choices;
	struct vmm_sandbox *sandbox; /* NULL for the holder of a pod */
	struct vmm_task *task;	     /* NULL until the start */
};

/* On its socket. The answer is a struct error, whose text is empty if all is well. */
struct keeper_order {
	enum keeper_order_kind {
		KEEPER_START,
		KEEPER_SIGNAL,
		KEEPER_PAUSE,
		KEEPER_RESUME,
	} kind;
	int signal;
};

/* keeper.c: in the child of stand_in_fork(). */
_Noreturn void keeper_live(struct keeper *keeper, int report);

/* guest.c: enters the container's namespaces, runs a creation's hooks, and makes the sandbox. */
int guest_make(struct keeper *keeper, struct error *err);

/* control.c: fails with VMM_ERROR_TIMEOUT after TIMEOUT_MS with no answer. That may be -1. */
int keeper_ask(const struct container *container, struct keeper_order order, int timeout_ms,
	       struct error *err);

/* control.c: ends it whatever it is doing, and waits for that if asked. */
void keeper_kill(const struct container *container, bool waits);

/* control.c: the start, with its hooks; and the config.json of the creation, or NULL. */
int control_start(struct container *container, struct error *err);
json_t *control_read_spec(const struct container *container, struct error *err);
