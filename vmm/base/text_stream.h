/* A stdio stream that builds a string in memory. */
#pragma once

#include <stdio.h>

/*
 * Like open_memstream(), which in glibc hides a lack of memory: it drops bytes with no error, and
 * may close with success and a null text. Here *TEXT, with a NUL after it, and *SIZE are right
 * after each write, or else ferror() says so. The caller frees *TEXT, even if this returns NULL.
 */
FILE *text_stream_open(char **text, size_t *size);
