/*
 * Writes a diff. The comparer words each change, but whatever it sends, no control character gets
 * to a terminal, and the size is bounded.
 */
#pragma once

#include "sides.h"

#define OUTPUT_MAX_WARNINGS (2 * COMPARER_MAX_WARNINGS + 8)

struct output {
	FILE *file;
	const struct vmm_diff *diff;
	const struct sides *sides;
	bool is_raw; /* a patch that goes to no terminal */
	uint64_t room_bytes, changes;

	size_t held; /* of a change whose end is yet to come */
	char change[4 * MIB];

	bool is_partial;
	struct error bad_paths; /* its text is empty if there are none */
	size_t warning_count;
	char *warnings[OUTPUT_MAX_WARNINGS];
};

/* OUTPUT is zero. */
int output_open(struct output *output, const struct diff_request *request,
		const struct sides *sides, struct error *err);

/* Fails with VMM_ERROR_GUEST if there is too much, and can then still be closed. */
int output_add(struct output *output, const char *text, size_t size, bool is_last_piece,
	       struct error *err);

/* Tells the caller, unless it has been told. One that IS_GAP makes the diff partial. */
PRINTF_LIKE(3) void output_warn(struct output *output, bool is_gap, const char *format, ...);

/* The diff goes on for the other paths, and is then to fail with `bad_paths`. */
void output_refuse_path(struct output *output, const char *why, size_t size);

int output_close(struct output *output, const struct comparer_summary *summary, struct error *err);
