/*
 * Decides what of an unpacked copy may go to its place, given what is there. It removes the rest,
 * and names it: conflicts, Git's control files, and links that lead out. It reads no byte that a
 * guest has sent.
 */
#pragma once

#include "delivery.h"

/* Fails, and then nothing may be merged, if the top itself cannot be delivered. */
int screen(struct delivery *delivery, struct error *err);
