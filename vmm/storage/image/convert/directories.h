/* Writes the directories of a new file system, from the names that are in memory. */
#pragma once

#include "names.h"

/* A directory that needs more than one block gets an htree index. */
int directories_write(struct names *names, struct error *err);
