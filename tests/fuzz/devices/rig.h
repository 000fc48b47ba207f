/* A machine with no CPU and one device, whose driver and host both do as the input says. */
#pragma once

#include "fuzz.h"
#include "virtio.h"

#define RAM_BYTES (256 * KIB)

struct kind {
	struct virtio_device *(*open)(void);
	/* Offers a request that is nearly right. */
	void (*request)(void);
	/* Optional: something happens on the host's side. */
	void (*happen)(void);
	/* Optional: the host takes what waits for it. */
	void (*relieve)(void);
	/* Optional: whatever must still be true at the end. */
	void (*check)(void);
};

extern const struct kind kind_blk, kind_net, kind_vsock, kind_rng, kind_balloon;

extern struct input *input;
extern struct device_host host;
extern const struct kind *kind;
extern struct virtio_device *device;

/* rig.c */
void rig_open(void);
void rig_turn(void);
void rig_tick(void);

/* Turns until the device has no request in flight, and leaves it paused. */
void rig_rest(void);

/* The guest changes its memory now, or in the midst of the device's next few looks at it. */
void rig_poke(bool is_later);

/* One of the next few operations on a file fails, or is short. */
void rig_spoil_io(void);

/* driver.c */
void driver_write(uint64_t offset, uint32_t value);
void driver_start(void);

/* Offers a chain with HEADER, then READ_BYTES more to be read, and WRITE_BYTES to be written. */
void driver_offer(unsigned queue, struct iovec header, uint64_t read_bytes, uint64_t write_bytes);

/* An address in or near what the driver has lately written. */
uint64_t driver_take_address(void);

/* serial.c */
void fuzz_serial(void);
