/* The handlers of the requests that are about the sandbox as a whole. */
#pragma once

#include "handler.h"

handler_fn handle_check, handle_claim, handle_start, handle_stop, handle_update, handle_remove,
	handle_tether, handle_stats, handle_list_tasks, handle_connect, handle_snapshot,
	handle_sleep, handle_migrate;

/* For a request that needs a sleeping sandbox's guest. It is tried again once that is awake. */
int handle_by_waking(struct call call, struct error *err);
