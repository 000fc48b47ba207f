/* The devices that need nothing but opening. Each returns NULL on failure, and is never freed. */
#pragma once

#include "virtio.h"

#define NET_MAC_BYTES 6

struct virtio_device *virtio_rng_open(const struct device_host *host, struct error *err);

struct virtio_device *virtio_balloon_open(const struct device_host *host, struct error *err);

/*
 * TAP is that or a socket. It carries frames with a 12-byte virtio header, and does not block. With
 * -1 the link is down, until there is one to plug in; and it goes down if that fails.
 */
struct virtio_device *virtio_net_open(const struct device_host *host, int tap,
				      const uint8_t mac[NET_MAC_BYTES], struct error *err);
void virtio_net_plug(struct virtio_device *device, int tap);
