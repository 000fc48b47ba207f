/*
 * Which paths a diff is about. A PATH from the root is resolved on each side, and selects what it
 * leads to and the links on the way. An exclusion is never resolved, or a guest could point it at
 * what it wants to hide.
 */
#pragma once

#include "compare.h"

/* The file systems of both sides must be open. */
void filter_prepare(struct comparer *comparer);

bool filter_selects(const char *path);
bool filter_may_select_below(const char *path);

/* The user's PATH, normalized and not resolved, if there is just one. Otherwise the root: "". */
const char *filter_only_path(void);

/* Records that the walk has seen this name, whether it has changed or not. */
void filter_note_name(const char *directory, const char *name, size_t length);

/* Reports each PATH that the walk has not seen, and the volumes, which it cannot see. */
void filter_report(struct comparer *comparer, bool has_walked);
