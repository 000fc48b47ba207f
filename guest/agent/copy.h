/* The guest's end of `vmm cp`. Each runs as a task's process, with the archive on its stdio. */
#pragma once

#include "error.h"

/* EXCLUDE has normalized patterns, or is NULL. */
int copy_pack(const char *source, const char *const *exclude, bool is_plain, struct error *err);

/* SOURCE is the host's path, whose last part may name the result. Missing directories are made. */
int copy_unpack(const char *source, const char *destination, struct error *err);
