/* Strips the values, which may be secrets, from a list of "NAME=VALUE". */
#pragma once

#include "util.h"

/*
 * The items that are also in KEPT stay whole, and the rest become "NAME". Either list may be NULL.
 * Returns one allocation to be freed, or NULL if there is no memory.
 */
const char **variable_names(const char *const *variables, const char *const *kept);
