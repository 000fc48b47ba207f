#include "guest.h"

/* Every width at every port around our devices, and every register of every slot. */
void guest(void)
{
	static const uint16_t ours[] = { LAYOUT_PORT_KEYBOARD, LAYOUT_PORT_SERIAL,
					 LAYOUT_PORT_PANIC, LAYOUT_PORT_SLEEP_CONTROL, UINT16_MAX };

	FOR_EACH (middle, ours) {
		for (int offset = -8; offset < 16; offset++) {
			uint16_t port = (uint16_t)(*middle + offset);

			inb(port);
			inl(port);
			outl(0x42424242, port);
			outw(0, port);
		}
	}
	for (unsigned slot = 0; slot <= LAYOUT_SLOT_COUNT; slot++) {
		for (uint32_t offset = 0; offset < 0x180; offset += 4) {
			volatile uint32_t *word = word_at(layout_slot_address(slot) + offset);

			*word = ~*word;
			*(volatile uint8_t *)word = 1;
			(void)*(volatile uint64_t *)word;
		}
	}
	print("survived\n");
}
