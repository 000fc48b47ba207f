/* Keeps the values of variables out of the paths and arguments that are reported. */
#pragma once

#include "wire.h"

/* From now on, the value of each variable that START sets is written as ${NAME}. */
void arguments_hide_values(const struct wire_frame *start);

/* Whether any command since the boot has had variables beyond the whole sandbox's. */
bool arguments_have_had_own_variables(void);

/*
 * The first notes the variables that were a command's own, if it has no process left, and the
 * second erases those. Until then, they are still kept out of the reports of its last programs.
 */
void arguments_note_finished(void);
void arguments_erase_noted(void);

/* Copies WORD to PLACE without those values. False if it had to be cut. */
bool arguments_mask(const char *word, char *place, size_t capacity);
