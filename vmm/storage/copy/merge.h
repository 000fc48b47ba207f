/* Moves a copy that has been screened to its place. */
#pragma once

#include "delivery.h"

/*
 * Directories are merged, and no link is followed on either side. An entry that cannot be moved is
 * among the omissions, unless it is the top.
 */
int merge(struct delivery *delivery, struct error *err);
