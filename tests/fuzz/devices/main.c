/* Queues and devices, with the guest's memory changing underneath them. */
#include "rig.h"
#include "virtio_devices.h"
#include "vsock/virtio_vsock.h"

#define MAX_STEPS 400

static struct virtio_device *open_rng(void)
{
	return virtio_rng_open(&host, &problem);
}

static struct virtio_device *open_balloon(void)
{
	return virtio_balloon_open(&host, &problem);
}

static void request_anything(void)
{
	unsigned queue = (unsigned)take_below(input, device->type->queue_count);
	struct iovec header = take_piece(input);
	uint64_t read_bytes = take_number(input);

	driver_offer(queue, header, read_bytes, take_number(input));
}

const struct kind kind_rng = { .open = open_rng, .request = request_anything };
const struct kind kind_balloon = { .open = open_balloon, .request = request_anything };

static void transfer(struct state *state)
{
	state_enter(state, "slot%d.", 0);
	virtio_transfer(device, state);
	if (kind == &kind_vsock)
		vsock_transfer(device, state);
}

/* Saves the device, perhaps damages that, and goes on in a new one. False if that refuses. */
static bool migrate(void)
{
	uint8_t saved[2 * KIB];
	struct state state = { .next = saved, .end = saved + sizeof(saved), .err = &problem };

	rig_rest();
	transfer(&state);
	HOLDS(!state.has_failed);
	size_t size = (size_t)(state.next - saved);
	for (uint64_t count = take_below(input, 4); count; count--)
		saved[take(input, 2) % size] = (uint8_t)take(input, 1);
	state = (struct state){
		.is_loading = true, .next = saved, .end = saved + size, .err = &problem
	};
	if (!(device = kind->open()))
		return false;
	transfer(&state);
	return !state.has_failed;
}

static void write_any_register(void)
{
	uint64_t offset = 4 * take(input, 1), value = take_number(input);

	virtio_mmio_write(device, offset, &value, take_below(input, 8) == 7 ? 2 : 4);
}

static bool step(void)
{
	static bool has_migrated;
	uint64_t choice = take(input, 1);

	switch (choice % 16) {
	case 0:
		write_any_register();
		break;
	case 1:
		driver_start();
		break;
	case 2:
		request_anything();
		break;
	case 3:
	case 4:
		rig_poke(choice % 2);
		break;
	case 5:
		rig_tick();
		break;
	case 6:
		if (!has_migrated && (has_migrated = true) && !migrate())
			return false;
		break;
	case 7:
	case 8:
	case 9:
		if (kind->happen)
			kind->happen();
		break;
	default:
		kind->request();
	}
	for (uint64_t turns = choice / 16 % 4 * 2; turns; turns--)
		rig_turn();
	return true;
}

/* Whatever has happened, a reset ends. */
void fuzz_one(struct input *given)
{
	static const struct kind *const kinds[] = { &kind_blk, &kind_net,     &kind_vsock,
						    &kind_rng, &kind_balloon, NULL,
						    &kind_blk, &kind_vsock };

	input = given;
	kind = kinds[take_below(input, ARRAY_LEN(kinds))];
	rig_open();
	if (!kind) {
		fuzz_serial();
		return;
	}
	if (!(device = kind->open()))
		return;
	driver_start();
	for (int steps = 0; input->left && steps < MAX_STEPS; steps++)
		if (!step())
			return;
	rig_turn();
	driver_write(VIRTIO_MMIO_STATUS, 0);
	if (kind->check)
		kind->check();
}
