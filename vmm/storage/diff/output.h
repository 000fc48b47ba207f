/* Writes a diff's warnings and what surrounds its changes. comparer_reader.h adds the rest. */
#pragma once

#include "sides.h"

#define OUTPUT_MAX_WARNINGS (2 * COMPARER_MAX_WARNINGS + 8)

struct output {
	FILE *file;
	const struct vmm_diff *diff;
	const struct sides *sides;
	bool is_raw; /* It is a patch that goes to no terminal, so nothing is escaped. */
	uint64_t remaining_bytes, changes;

	size_t held; /* The bytes in `change`, whose last piece has not come yet. */
	char change[4 * MIB];

	bool is_partial;
	struct error bad_paths; /* Its text is empty if there are none. */
	size_t warning_count;
	char *warnings[OUTPUT_MAX_WARNINGS];
};

/* OUTPUT starts as zero. */
int output_open(struct output *output, const struct diff_request *request,
		const struct sides *sides, struct error *err);

bool output_is_json(const struct output *output);

/* Writes JSON, with an escape for each byte that is not printable ASCII. */
void output_write_ascii(FILE *file, const char *text, size_t size);

/* Fails if any write has failed. */
int output_check(struct output *output, struct error *err);

/* Sends a warning to the caller, once for each text. One that IS_GAP marks the diff as partial. */
PRINTF_LIKE(3) void output_warn(struct output *output, bool is_gap, const char *format, ...);

int output_close(struct output *output, const struct comparer_summary *summary, struct error *err);
