#pragma once

#include "cli.h"

/* Returns the exit status. */
typedef int output_fn(const char *name, int fd);

/*
 * Has WRITE put what NAME stands for at PATH, which is "-" for standard output. A regular file is
 * replaced only by one that is whole, and is private. WHAT is for an error: "a snapshot".
 */
int output_write(const char *path, const char *what, output_fn *write, const char *name);
