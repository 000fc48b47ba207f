/*
 * Gives the options and commands in a message the names that the library's caller knows.
 *
 * Every message in the product writes them as the CLI does, in backquotes: "`--ip` needs `--tap`",
 * or "start it with `vmm start box`". The log and the record keep that form. A C program gets
 * "ip needs tap" and "start it with vmm_start(box)", and others choose with vmm_set_names().
 *
 * Messages also quote paths and other text from users and guests. So only an exact name from our
 * table is replaced, and only by another name for the same thing. Nothing is left out. Whoever
 * imitates the backquotes thus gets a text that they could have written themselves.
 */
#pragma once

#include <stddef.h>

/* Rewrites MESSAGE in place, and cuts it short if it no longer fits. */
void mentions_translate(char *message, size_t capacity);

/* Copies MESSAGE for a file that anybody may read, with the CLI's names and no backquotes. */
void mentions_unquote(char *out, size_t capacity, const char *message);
