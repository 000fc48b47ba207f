/* Opens the simple virtio devices, which are never freed. Each returns NULL on failure. */
#pragma once

#include "virtio.h"

#define NET_MAC_BYTES 6

struct virtio_device *virtio_rng_open(const struct device_host *host, struct error *err);

struct virtio_device *virtio_balloon_open(const struct device_host *host, struct error *err);

/*
 * TAP is a TAP device or a socket. It is non-blocking, and carries frames with a 12-byte virtio
 * header. If it is -1, the link is down until virtio_net_plug(). The link also goes down if a read
 * fails.
 */
struct virtio_device *virtio_net_open(const struct device_host *host, int tap,
				      const uint8_t mac[NET_MAC_BYTES], struct error *err);
void virtio_net_plug(struct virtio_device *device, int tap);
