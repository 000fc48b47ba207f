/* A snapshot names its --rootfs by a path, which has to follow when the file is moved. */
#pragma once

#include "error.h"

/* Points each snapshot at ROOTFS whose own root file has gone and had the same contents. */
int moved_root_update_snapshots(const char *rootfs, struct error *err);
