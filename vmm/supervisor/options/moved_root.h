/* A snapshot names its --rootfs by a path, which has to follow when the file is moved. */
#pragma once

#include "error.h"

/* Gives ROOTFS to each snapshot whose own has gone, and held the same bytes. */
int moved_root_update_snapshots(const char *rootfs, struct error *err);
