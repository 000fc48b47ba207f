/* Has the supervisor log what one copy has carried. A sandbox that has gone is no failure. */
#pragma once

#include "inventory.h"
#include "supervisor_protocol.h"

/* Adds a file to the list that the next function sends. */
void copy_log_add_file(const struct inventory_file *file);

int copy_log_send(const struct copy_request *copy, uint64_t task,
		  const struct inventory_summary *summary, struct error *err);

/* For a copy that has not been wholly delivered, in place of that or after it. */
void copy_log_send_failure(const struct copy_request *copy, uint64_t task, enum copy_cause cause,
			   const struct error *why);
