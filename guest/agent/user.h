/* Users and groups, from the root's /etc/passwd and /etc/group. */
#pragma once

#include "error.h"

/*
 * Becomes USER[:GROUP], each a name or a number, and hands it the standard streams. Sets HOME
 * unless that is set. A number needs no entry in /etc/passwd or /etc/group.
 */
int user_become(const char *user_and_group, struct error *err);

/* The name that has this number, or else the number. It lasts until the next call. */
const char *user_name(uint32_t uid);
const char *user_group_name(uint32_t gid);
