/* The one place where the supervisor reads what its session sends. */
#pragma once

#include "sandbox.h"

/*
 * Checks a message of SIZE bytes, which has at least a header, and hands on its values. Fails if it
 * is malformed, or out of place.
 */
int session_reader_accept(struct sandbox *sandbox, struct session_event *event, size_t size,
			  struct error *err);
