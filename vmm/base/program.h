#pragma once

#include <limits.h>

#include "error.h"

/* The path of RELATIVE, taken from the directory of the running program. */
int program_find(const char *relative, char path[PATH_MAX], struct error *err);
