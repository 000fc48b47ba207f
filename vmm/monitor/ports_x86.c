/* The I/O ports: the console, and the ways in which a guest can end itself. */
#include "machine.h"

#define PANIC_EVENT 0x01 /* pvpanic's; reading the port lists the events that we know */
#define SLEEP_ENABLE 0x20
#define KEYBOARD_RESET 0xfe
#define WARM_BOOT 0x1234

/*
 * A kernel that has no pvpanic driver, or has not loaded it yet, is told on its command line to
 * answer a panic, and nothing else, with a warm reboot.
 */
static enum monitor_stop reset_reason(const struct machine *machine)
{
	const volatile uint16_t *flag =
		guest_readable(&machine->memory, GPA(LAYOUT_WARM_BOOT_FLAG), sizeof(*flag));

	return *flag == WARM_BOOT ? MONITOR_PANIC : MONITOR_REBOOT;
}

static uint8_t read_port(uint16_t port)
{
	switch (port) {
	case LAYOUT_PORT_PANIC:
		return PANIC_EVENT;
	case LAYOUT_PORT_SLEEP_STATUS:
	case LAYOUT_PORT_KEYBOARD:
		return 0;
	default:
		return UINT8_MAX;
	}
}

static bool write_port(struct machine *machine, uint16_t port, uint8_t value)
{
	if (port == LAYOUT_PORT_PANIC && value & PANIC_EVENT)
		machine_stop(machine, MONITOR_PANIC, "");
	else if (port == LAYOUT_PORT_SLEEP_CONTROL &&
		 value == (LAYOUT_SLEEP_TYPE_OFF << 2 | SLEEP_ENABLE))
		machine_stop(machine, MONITOR_POWER_OFF, "");
	else if ((port == LAYOUT_PORT_RESET && value == LAYOUT_RESET_VALUE) ||
		 (port == LAYOUT_PORT_KEYBOARD && value == KEYBOARD_RESET))
		machine_stop(machine, reset_reason(machine), "");
	else
		return true;
	return false;
}

bool x86_access_port(struct machine *machine, uint16_t port, uint8_t *data, bool write)
{
	unsigned offset = (unsigned)port - LAYOUT_PORT_SERIAL;

	if (!write)
		*data = offset < SERIAL_REGISTERS ? serial_read(&machine->serial, offset)
						  : read_port(port);
	else if (offset < SERIAL_REGISTERS)
		serial_write(&machine->serial, offset, *data);
	else
		return write_port(machine, port, *data);
	return true;
}
