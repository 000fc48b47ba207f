/* A NoCloud source for the root's own cloud-init. With no --cloud-init, these do nothing. */
#pragma once

#include "error.h"

/* While the initramfs is still the root. */
int cloud_read(struct error *err);

/* Once /run is in memory. */
int cloud_seed(struct error *err);

/* Fails if cloud-init has. HAS_BOOTED says that it will do nothing more. */
int cloud_await(bool has_booted, struct error *err);
