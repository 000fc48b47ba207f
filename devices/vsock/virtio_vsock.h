/*
 * The socket device (virtio 1.2, section 5.10). The host end of each connection is a Unix stream
 * socket that somebody else has connected: the device can reach nothing by itself.
 *
 * Everything here is for the I/O thread. Sockets handed in must not block, and become the device's.
 */
#pragma once

#include "vsock_connection.h"

#define VSOCK_GUEST_CID 3

/* The guest wants a connection. Each such call must get one vsock_answer() with its TICKET. */
typedef void vsock_dial_fn(const struct device_host *host, uint32_t id, uint32_t guest_port,
			   uint32_t host_port);

/* NULL on failure; never freed. */
struct virtio_device *virtio_vsock_open(const struct device_host *host, vsock_dial_fn *dial,
					struct error *err);

/* A SOCKET of -1 refuses. */
void vsock_answer(struct virtio_device *device, uint32_t id, int socket);

/* Connects SOCKET to a port of the guest. It then reads "OK <host port>\n", or is closed. */
void vsock_call(struct virtio_device *device, uint32_t guest_port, int socket);

/* Resets every connection but those that the guest has dialed to KEPT_PORT of the host. */
void vsock_reset_others(struct virtio_device *device, uint32_t kept_port);

/* Whether all that the guest has sent has reached the sockets. */
bool vsock_is_drained(struct virtio_device *device);

/* Follows virtio_transfer(). No connection is saved, and a guest that is loaded is told so. */
void vsock_transfer(struct virtio_device *device, struct state *state);
