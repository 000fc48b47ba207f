/*
 * A 16550A UART that is connected to a stream socket.
 *
 * vCPU threads touch its registers and the I/O thread moves its bytes, under one lock. A vCPU
 * never waits for the socket: when nobody reads, the transmitter shows as busy.
 */
#pragma once

#include <pthread.h>

#include "device_host.h"
#include "ring.h"
#include "state.h"

#define SERIAL_REGISTERS 8

struct serial {
	int interrupt_fd; /* an eventfd that we write */
	struct io *io;
	struct io_doorbell doorbell;
	struct io_op read, write;
	struct iovec read_iov, write_iov[2];
	bool input_ended;

	pthread_mutex_t lock;
	uint8_t interrupt_enable, fifo_control, line_control, modem_control, scratch, divisor[2];
	uint8_t empty_unseen; /* the transmitter is empty, and the driver has not been told */
	bool interrupting;
	uint8_t input_next, input_size, input[64];
	struct ring output;
	uint8_t output_bytes[16 * KIB];
};

/* SERIAL starts zeroed, and SOCKET does not block. */
int serial_open(struct serial *serial, const struct device_host *host, int socket,
		struct error *err);

uint8_t serial_read(struct serial *serial, unsigned offset);
void serial_write(struct serial *serial, unsigned offset, uint8_t value);

/* Whether all output has reached the socket. */
bool serial_is_drained(struct serial *serial);

/* Saves or loads the registers. The vCPUs must be at rest, and the output drained. */
void serial_transfer(struct serial *serial, struct state *state);
