/* Saves or loads the state of the whole machine. devices/state.h describes the format. */
#include "machine.h"
#include "vsock/virtio_vsock.h"

/* The interrupt controllers come first, since a device raises its interrupt when it is loaded. */
void machine_transfer(struct machine *machine, struct state *state)
{
	x86_transfer(machine, state);
	state_enter(state, "serial.");
	serial_transfer(&machine->serial, state);
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++) {
		state_enter(state, "slot%u.", slot);
		if (machine->slots[slot])
			virtio_transfer(machine->slots[slot], state);
		if (slot == LAYOUT_SLOT_VSOCK)
			vsock_transfer(machine->slots[slot], state);
	}
}
