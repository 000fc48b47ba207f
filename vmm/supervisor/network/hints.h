/* The latest things that went wrong on the network, kept as warnings for a command's caller. */
#pragma once

#include "error.h"

#define HINTS_MAX 8

struct hints {
	struct hint {
		uint64_t at_ms;
		struct error text;
	} items[HINTS_MAX];
	uint64_t lost_at_ms; /* The time of the latest hint that was evicted. */
};

/* Adding the same text again only renews it. */
PRINTF_LIKE(2) void hints_add(struct hints *hints, const char *format, ...);

/* Sends a client the hints since that time. Returns false if some have been evicted. */
bool hints_send(const struct hints *hints, uint64_t since_ms, int socket);

/* Returns the quote that a rule needs on both sides to get through a shell, or "". */
const char *hints_quote(const char *rule);
