/*
 * Which changes may reach the host's files, by a patch or an export. The rules for links and for
 * Git's files are those of a copy out of a guest.
 */
#pragma once

#include "change.h"

/* If CHANGE must be left out, this warns, and returns why in a few words. Otherwise NULL. */
const char *inert_judge(const struct change *change);

/* The part of that which is about a link's target. CHANGE needs no parent. */
const char *inert_judge_link(const struct change *change);

/* From now on, no link may lead to or through PATH: the user has something else there. */
void inert_note_left_out(const char *path);
