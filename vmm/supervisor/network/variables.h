/* The variables that a caller has passed from its environment. They are never written to disk. */
#pragma once

#include "error.h"

/* The value in a list of "NAME=VALUE", or NULL if there is none or it is empty. */
const char *variables_get(const char *const *list, const char *name);

/* Adds a copy of what FROM has for NAME, unless the list has that already. */
int variables_copy(const char *const **list, const char *const *from, const char *name,
		   struct error *err);

void variables_free(const char *const *list);
