/* A NoCloud source for the root's own cloud-init. With no --cloud-init, these do nothing. */
#pragma once

#include "error.h"

/* Writes the source. Call it once /run is a tmpfs. */
int cloud_seed(struct error *err);

/*
 * Waits for cloud-init, and fails if that has failed. HAS_BOOTED means that it will do nothing
 * more.
 */
int cloud_await(bool has_booted, struct error *err);
