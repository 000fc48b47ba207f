/*
 * Errors are values. A function that can fail takes a struct error last and returns -1 after
 * filling it; callers may add context on the way up. Only a main() prints one.
 */
#pragma once

#include <errno.h>

#include "util.h"

struct error {
	int code; /* an enum vmm_error_code from fail_as(), or 0 */
	char text[1024];
};

/* Each of these evaluates to -1, so that one can write `return fail(err, "...")`. */
#define fail(err, ...) (error_set(err, 0, __VA_ARGS__), -1)
#define fail_errno(err, ...) (error_set(err, errno, __VA_ARGS__), -1)
#define fail_as(err, kind, ...) (error_set(err, 0, __VA_ARGS__), (err)->code = (kind), -1)
#define fail_within(err, ...) (error_prefix(err, __VA_ARGS__), -1)

/* Sets the text, followed by ": " and the meaning of NUMBER unless that is 0. Keeps errno. */
PRINTF_LIKE(3) void error_set(struct error *err, int number, const char *format, ...);

/* Adds context in front of the text. */
PRINTF_LIKE(2) void error_prefix(struct error *err, const char *format, ...);
