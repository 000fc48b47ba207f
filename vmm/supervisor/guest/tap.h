/* The TAP interface of a guest that bypasses the gateway. */
#pragma once

#include "error.h"

/* Attaches to a TAP interface that exists, in the form that virtio-net needs. */
int tap_open(const char *name, struct error *err);

/* Tells the switches behind it that the NIC with this address is now here. */
void tap_announce(int tap, const uint8_t mac[6]);
