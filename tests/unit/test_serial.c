#include <linux/serial_reg.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "driver.h"
#include "serial.h"

static struct serial serial;

static int start_serial(int round)
{
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	guest_create(round);
	SUCCEEDS(serial_open(&serial, &host, ends[1], &problem));
	return ends[0];
}

static bool interrupted(void)
{
	eventfd_t count;

	return eventfd_read(serial.interrupt_fd, &count) == 0;
}

TEST_EACH(with_no_reader_the_transmitter_is_busy_and_no_byte_is_lost, ENGINES)
{
	int wire = start_serial(round);
	size_t sent = 0, seen = 0;
	uint8_t bytes[4096];

	for (; serial_read(&serial, UART_LSR) & UART_LSR_THRE; guest_settle())
		while (serial_read(&serial, UART_LSR) & UART_LSR_THRE)
			serial_write(&serial, UART_TX, (uint8_t)(sent++ % 251));
	serial_write(&serial, UART_IER, UART_IER_THRI);
	REQUIRE(!interrupted() && !serial_is_drained(&serial));
	for (ssize_t size; (size = read(wire, bytes, sizeof(bytes))) > 0; guest_settle())
		for (ssize_t i = 0; i < size; i++)
			REQUIRE(bytes[i] == seen++ % 251);
	REQUIRE(seen == sent && interrupted() && serial_is_drained(&serial));
}

TEST_EACH(input_waits_for_a_driver_and_arrives_in_order, ENGINES)
{
	uint8_t typed[1000];

	random_fill(typed, sizeof(typed));
	SUCCEEDS(write(start_serial(round), typed, sizeof(typed)));
	guest_settle();
	REQUIRE(!(serial_read(&serial, UART_LSR) & UART_LSR_DR) && !serial_read(&serial, UART_RX));
	serial_write(&serial, UART_IER, UART_IER_RDI);
	REQUIRE(interrupted());
	FOR_EACH (byte, typed) {
		guest_settle();
		REQUIRE(serial_read(&serial, UART_IIR) == UART_IIR_RDI);
		REQUIRE(serial_read(&serial, UART_RX) == *byte);
	}
	REQUIRE(serial_read(&serial, UART_IIR) == UART_IIR_NO_INT);
}

TEST(a_driver_that_never_looks_cannot_overrun_the_buffer)
{
	start_serial(round);
	for (size_t i = 0; i < 100000; i++)
		serial_write(&serial, UART_TX, 'x');
	REQUIRE(serial.output.used == sizeof(serial.output_bytes));
}
