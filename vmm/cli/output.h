/* Writes a command's result to a file or to standard output. */
#pragma once

#include "cli.h"

/* Writes the thing called NAME to FD, and returns the exit status. */
typedef int output_fn(const char *name, int fd);

/*
 * Opens PATH, which is "-" for standard output, and calls WRITE. A regular file is replaced only
 * on success, by one that only its owner can read. WHAT describes the result for errors, as in
 * "a snapshot".
 */
int output_write(const char *path, const char *what, output_fn *write, const char *name);
