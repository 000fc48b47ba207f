/* The helpers are found from where this code is, so an installation can be moved as a whole. */
#pragma once

#include <limits.h>

#include "error.h"

/* The path of one of the programs under libexec. */
int locate_helper(const char *name, char path[PATH_MAX], struct error *err);
