/* The latest things that went wrong on the network, kept as warnings for a command's caller. */
#pragma once

#include "error.h"

#define HINTS_MAX 8

struct hints {
	struct hint {
		uint64_t at_ms;
		struct error text;
	} items[HINTS_MAX];
	uint64_t lost_at_ms; /* the time of the last one that had to make room */
};

/* A text that is there already counts once. */
PRINTF_LIKE(2) void hints_add(struct hints *hints, const char *format, ...);

/* Sends a client those from that time on. Returns false if some of them have been lost. */
bool hints_send(const struct hints *hints, uint64_t since_ms, int socket);

/* What to put on both sides of a rule, so that a shell passes it on as it is. */
const char *hints_quote(const char *rule);
