#include "serial.h"

#include <sys/socket.h>

#include "fd.h"
#include "rig.h"

static struct serial serial;

static void reload(void)
{
	uint8_t saved[256];
	struct state state = { .next = saved, .end = saved + sizeof(saved), .err = &problem };

	serial_transfer(&serial, &state);
	state = (struct state){
		.is_loading = true, .next = saved, .end = state.next, .err = &problem
	};
	saved[take_below(input, sizeof(saved))] = (uint8_t)take(input, 1);
	serial_transfer(&serial, &state);
}

void fuzz_serial(void)
{
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	WORKS(serial_open(&serial, &host, ends[0], &problem));
	for (; input->left; rig_turn()) {
		uint64_t choice = take(input, 1), what = choice / SERIAL_REGISTERS % 8;
		unsigned offset = choice % SERIAL_REGISTERS;
		struct iovec piece = what == 4 ? take_piece(input) : (struct iovec){ 0 };
		uint8_t value = what < 2 ? (uint8_t)take(input, 1) : 0;

		for (size_t count = what == 1 && value == UINT8_MAX ? 20 * KIB : 1;
		     what < 2 && count; count--)
			serial_write(&serial, offset, value);
		if (what == 2 || what == 3)
			serial_read(&serial, offset);
		if (what == 4)
			(void)!writev(ends[1], &piece, 1);
		if (what == 5)
			drain(ends[1]);
		if (what == 6 && serial_is_drained(&serial))
			reload();
		if (what == 7)
			fd_close(&ends[1]);
	}
}
