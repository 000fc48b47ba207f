/* Describes a sandbox for the helper that saves it. */
#pragma once

#include "save_state.h"

/* Returns a file. A save that IS_INCREMENTAL adds to the memory that the last one stored. */
int manifest_write(const struct save *save, bool is_incremental, struct error *err);
