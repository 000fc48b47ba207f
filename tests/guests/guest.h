/* A guest starts in long mode with its first 4 GiB mapped. It powers off when it returns. */
#pragma once

#include <linux/serial_reg.h>
#include <sys/io.h>

#include "layout.h"

void guest(void);
void power_off(void);

__asm__(".text\n"
	".globl start\n"
	"start: mov $0x90000, %esp\n"
	"call guest\n"
	"call power_off\n");

void power_off(void)
{
	outb(LAYOUT_SLEEP_TYPE_OFF << 2 | 0x20, LAYOUT_PORT_SLEEP_CONTROL);
}

static inline void print(const char *text)
{
	for (; *text; text++) {
		while (!(inb(LAYOUT_PORT_SERIAL + UART_LSR) & UART_LSR_THRE))
			continue;
		outb((uint8_t)*text, LAYOUT_PORT_SERIAL);
	}
}

static inline volatile uint32_t *word_at(uintptr_t address)
{
	return (volatile uint32_t *)address; /* NOLINT(performance-no-int-to-ptr) */
}
