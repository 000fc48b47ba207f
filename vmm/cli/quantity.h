/* Sizes and durations as people type them. Results are rounded up, and never overflow. */
#pragma once

#include "util.h"

/* 512M, 512m, 512MiB, 1.5G or 2GB, all in powers of 1024. A bare number counts BARE_UNIT. */
bool quantity_parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes);

/* 30, 30s, 500ms, 5m, 1h30m or 7d. A bare number counts seconds. */
bool quantity_parse_duration(const char *text, uint64_t *milliseconds);

/* A size, with or without "/s". A bare number counts bytes. */
bool quantity_parse_rate(const char *text, uint64_t *bytes_per_s);

/* 0.5 or 50%. */
bool quantity_parse_cpus(const char *text, uint64_t *percent);
