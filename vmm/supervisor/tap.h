#pragma once

#include "error.h"

/* Attaches to a TAP interface that exists, in the form that virtio-net needs. */
int tap_open(const char *name, struct error *err);
