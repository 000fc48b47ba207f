/* Sizes and durations as people type and read them. */
#pragma once

#include "util.h"

/* Each parser rounds up, and returns false if TEXT is malformed or its value would overflow. */

/* Accepts 512M, 512m, 512MiB, 1.5G or 2GB, in powers of 1024. A bare number counts BARE_UNIT. */
bool quantity_parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes);

/* Accepts 30, 30s, 500ms, 5m, 1h30m or 7d. A bare number counts seconds. */
bool quantity_parse_duration(const char *text, uint64_t *milliseconds);

/* Accepts a size, with or without "/s". A bare number counts bytes. */
bool quantity_parse_rate(const char *text, uint64_t *bytes_per_s);

/* Accepts 0.5 or 50%. */
bool quantity_parse_cpus(const char *text, uint64_t *percent);

struct quantity {
	char text[32];
};

/* The first two round their value, as in 1.5G or 3m20s. */
struct quantity quantity_format_size(uint64_t bytes);
struct quantity quantity_format_duration(uint64_t milliseconds);
struct quantity quantity_format_number(uint64_t number);
