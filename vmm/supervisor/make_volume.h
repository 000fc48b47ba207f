/* Makes a new, empty volume. */
#pragma once

#include "error.h"

/* Makes a volume, with the host's mke2fs. It appears whole or not at all. */
int make_volume(const char *name, uint64_t size_bytes, struct error *err);
