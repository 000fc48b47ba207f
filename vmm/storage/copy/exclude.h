/* The patterns of `cp --exclude`. */
#pragma once

#include "error.h"

/*
 * Replaces a list, which may be NULL, by normalized patterns for paths from the top of the copy.
 * One that starts with the path of SOURCE, or with the end of that, also stands for what follows
 * it.
 */
int exclude_prepare(const char *const **patterns, const char *source, struct error *err);
