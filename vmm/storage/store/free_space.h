/*
 * Keeps some free space in the state directory for guests. Work that is too large must fail before
 * the file system is full. Otherwise every guest's writes would fail with it, until its files were
 * removed.
 */
#pragma once

#include "error.h"

/* Fails with ENOSPC if SIZE more bytes on FD's file system would take what is kept for guests. */
int free_space_check(int fd, uint64_t size, struct error *err);

/* Whether FD's file system is so full that even guests can write next to nothing. */
bool free_space_is_exhausted(int fd);
