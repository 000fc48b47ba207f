#include "serial.h"

#include <linux/serial_reg.h>

#include "fd.h"

#define FIFO_BYTES 16 /* what a driver may write each time it finds the transmitter empty */
#define IIR_FIFO_ENABLED 0xc0

static const struct state_field serial_state[] = {
	STATE_FIELD(struct serial, interrupt_enable), STATE_FIELD(struct serial, fifo_control),
	STATE_FIELD(struct serial, line_control),     STATE_FIELD(struct serial, modem_control),
	STATE_FIELD(struct serial, scratch),	      STATE_FIELD(struct serial, divisor),
	STATE_FIELD(struct serial, empty_unseen),     { 0 },
};

/* Input is held back until a driver listens, since it empties the receiver while it probes. */
static bool can_receive(const struct serial *serial)
{
	return serial->input_next < serial->input_size && serial->interrupt_enable & UART_IER_RDI;
}

static bool can_transmit(const struct serial *serial)
{
	return ring_free_bytes(&serial->output) >= FIFO_BYTES;
}

static uint8_t interrupt_cause(const struct serial *serial)
{
	if (can_receive(serial))
		return UART_IIR_RDI;
	if (serial->interrupt_enable & UART_IER_THRI && serial->empty_unseen &&
	    can_transmit(serial))
		return UART_IIR_THRI;
	return UART_IIR_NO_INT;
}

/* The interrupt is edge-triggered, so every change of state must end with this. */
static void update_and_unlock(struct serial *serial)
{
	bool interrupting = interrupt_cause(serial) != UART_IIR_NO_INT;

	if (interrupting && !serial->interrupting)
		fd_signal(serial->interrupt_fd);
	serial->interrupting = interrupting;
	pthread_mutex_unlock(&serial->lock);
}

static uint8_t receive(struct serial *serial)
{
	if (!can_receive(serial))
		return 0;
	if (serial->input_next + 1 == serial->input_size)
		fd_signal(serial->doorbell.fd);
	return serial->input[serial->input_next++];
}

static void transmit(struct serial *serial, uint8_t byte)
{
	serial->empty_unseen = true;
	if (serial->modem_control & UART_MCR_LOOP || !ring_free_bytes(&serial->output))
		return;
	if (!serial->output.used)
		fd_signal(serial->doorbell.fd);
	ring_push(&serial->output, &byte, 1);
}

static uint8_t identify_interrupt(struct serial *serial)
{
	uint8_t cause = interrupt_cause(serial);

	if (cause == UART_IIR_THRI)
		serial->empty_unseen = false;
	return cause | (serial->fifo_control & UART_FCR_ENABLE_FIFO ? IIR_FIFO_ENABLED : 0);
}

static uint8_t modem_status(const struct serial *serial)
{
	uint8_t outputs = serial->modem_control & UART_MCR_LOOP
				  ? serial->modem_control
				  : UART_MCR_DTR | UART_MCR_RTS | UART_MCR_OUT2;

	return (outputs & UART_MCR_DTR ? UART_MSR_DSR : 0) |
	       (outputs & UART_MCR_RTS ? UART_MSR_CTS : 0) |
	       (outputs & UART_MCR_OUT1 ? UART_MSR_RI : 0) |
	       (outputs & UART_MCR_OUT2 ? UART_MSR_DCD : 0);
}

static uint8_t read_register(struct serial *serial, unsigned offset)
{
	if (serial->line_control & UART_LCR_DLAB && offset <= UART_DLM)
		return serial->divisor[offset];
	switch (offset) {
	case UART_RX:
		return receive(serial);
	case UART_IER:
		return serial->interrupt_enable;
	case UART_IIR:
		return identify_interrupt(serial);
	case UART_LCR:
		return serial->line_control;
	case UART_MCR:
		return serial->modem_control;
	case UART_LSR:
		return (can_receive(serial) ? UART_LSR_DR : 0) |
		       (can_transmit(serial) ? UART_LSR_THRE | UART_LSR_TEMT : 0);
	case UART_MSR:
		return modem_status(serial);
	default:
		return serial->scratch;
	}
}

static void write_register(struct serial *serial, unsigned offset, uint8_t value)
{
	if (serial->line_control & UART_LCR_DLAB && offset <= UART_DLM) {
		serial->divisor[offset] = value;
		return;
	}
	switch (offset) {
	case UART_TX:
		transmit(serial, value);
		break;
	case UART_IER:
		if (value & ~serial->interrupt_enable & UART_IER_THRI)
			serial->empty_unseen = true;
		serial->interrupt_enable = value & 0x0f;
		break;
	case UART_FCR:
		serial->fifo_control = value;
		break;
	case UART_LCR:
		serial->line_control = value;
		break;
	case UART_MCR:
		serial->modem_control = value & 0x1f;
		break;
	case UART_SCR:
		serial->scratch = value;
		break;
	default:
		break;
	}
}

uint8_t serial_read(struct serial *serial, unsigned offset)
{
	pthread_mutex_lock(&serial->lock);
	uint8_t value = read_register(serial, offset);
	update_and_unlock(serial);
	return value;
}

void serial_write(struct serial *serial, unsigned offset, uint8_t value)
{
	pthread_mutex_lock(&serial->lock);
	write_register(serial, offset, value);
	update_and_unlock(serial);
}

static void start_io(struct serial *serial)
{
	if (serial->output.used && !serial->write.busy) {
		serial->write.iov_count =
			ring_span(&serial->output, 0, serial->output.used, serial->write_iov);
		io_submit(serial->io, &serial->write);
	}
	if (serial->input_next == serial->input_size && !serial->read.busy && !serial->input_ended)
		io_submit(serial->io, &serial->read);
}

static void rung(struct io_doorbell *doorbell)
{
	struct serial *serial = CONTAINER_OF(doorbell, struct serial, doorbell);

	pthread_mutex_lock(&serial->lock);
	start_io(serial);
	update_and_unlock(serial);
}

static void written(struct io_op *op, int result)
{
	struct serial *serial = CONTAINER_OF(op, struct serial, write);

	pthread_mutex_lock(&serial->lock);
	ring_drop(&serial->output, result > 0 ? (size_t)result : serial->output.used);
	start_io(serial);
	update_and_unlock(serial);
}

static void was_read(struct io_op *op, int result)
{
	struct serial *serial = CONTAINER_OF(op, struct serial, read);

	pthread_mutex_lock(&serial->lock);
	serial->input_ended = result <= 0;
	serial->input_next = 0;
	serial->input_size = (uint8_t)MAX(result, 0);
	update_and_unlock(serial);
}

int serial_open(struct serial *serial, const struct device_host *host, int socket,
		struct error *err)
{
	serial->io = host->io;
	serial->output = (struct ring){ .data = serial->output_bytes,
					.capacity = sizeof(serial->output_bytes) };
	serial->read_iov = (struct iovec){ serial->input, sizeof(serial->input) };
	serial->read = (struct io_op){ .opcode = IO_READ,
				       .fd = socket,
				       .iov = &serial->read_iov,
				       .iov_count = 1,
				       .offset = IO_STREAM,
				       .done = was_read };
	serial->write = (struct io_op){ .opcode = IO_WRITE,
					.fd = socket,
					.iov = serial->write_iov,
					.offset = IO_STREAM,
					.done = written };
	pthread_mutex_init(&serial->lock, NULL);
	serial->interrupt_fd = fd_open_event(err);
	if (serial->interrupt_fd < 0)
		return -1;
	start_io(serial);
	return io_doorbell_open(host->io, &serial->doorbell, rung, err);
}

bool serial_is_drained(struct serial *serial)
{
	pthread_mutex_lock(&serial->lock);
	bool drained = !serial->output.used;
	pthread_mutex_unlock(&serial->lock);
	return drained;
}

/* Pending input is not saved. A due interrupt is raised again, as it may not have arrived. */
void serial_transfer(struct serial *serial, struct state *state)
{
	pthread_mutex_lock(&serial->lock);
	state_transfer_all(state, serial_state, serial);
	update_and_unlock(serial);
}
