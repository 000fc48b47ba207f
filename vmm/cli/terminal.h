/* Controls the user's terminal. All but terminal_make_raw() are safe in a signal handler. */
#pragma once

#include <sys/ioctl.h>

#include "util.h"

/* Returns the size of the first standard stream that has one, or else 24 by 80. */
struct winsize terminal_size(void);

/* Passes every key on as it is typed. Returns false if standard input is not a terminal. */
bool terminal_make_raw(void);

void terminal_restore(void);

/* Returns the line ending for standard error, which differs in raw mode. */
const char *terminal_newline(void);
