/*
 * Work that is too large for the state directory must fail before that is full. Otherwise every
 * guest's writes would fail with it, until what it has written is removed.
 */
#pragma once

#include "error.h"

/* Fails with ENOSPC if SIZE more bytes beside FD would take the room that is kept for guests. */
int room_check(int fd, uint64_t size, struct error *err);

/* Whether even the guests have next to none. */
bool room_is_gone(int fd);
