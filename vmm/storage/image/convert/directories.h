#pragma once

#include "names.h"

/* Writes every directory, each with an index if it needs more than a block. */
int directories_write(struct names *names, struct error *err);
