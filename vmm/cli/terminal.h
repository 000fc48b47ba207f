/* The caller's own terminal. All but terminal_make_raw() are safe in a signal handler. */
#pragma once

#include <sys/ioctl.h>

#include "util.h"

/* The size of the first standard stream that has one, or else 24 by 80. */
struct winsize terminal_size(void);

/* Passes every key on as it is typed. False if standard input is no terminal. */
bool terminal_make_raw(void);

void terminal_restore(void);

/* What ends a line on standard error just now. */
const char *terminal_newline(void);
