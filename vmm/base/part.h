/* The optional parts of vmm, whose programs a build with VMM_CORE_ONLY leaves out. */
#pragma once

#include "error.h"

/* Fails, and names the part, if PROGRAM belongs to an optional one and is not at PATH. */
int part_require(const char *program, const char *path, struct error *err);
