/* The queue and the transport, through the simplest device. */
#include "driver.h"
#include "virtio_devices.h"

#define NEXT VRING_DESC_F_NEXT
#define WRITE VRING_DESC_F_WRITE
#define INDIRECT VRING_DESC_F_INDIRECT
#define TABLE 0x100 /* where a case's indirect table goes */
#define DATA 0x800

static struct virtio_device *open_rng(int round)
{
	guest_create(round);
	return virtio_rng_open(&host, &problem);
}

static void offer_one(void)
{
	driver_offer(0, &(struct buffer){ guest_pointer(DATA), 16, true }, 1);
}

static void require_service(void)
{
	offer_one();
	REQUIRE(driver_await(0).len == 16);
}

static void require_fault_and_recovery(struct virtio_device *device, const char *fault)
{
	guest_settle();
	CONTAINS(last_fault, fault);
	REQUIRE(driver_read(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET);
	REQUIRE(driver_read(VIRTIO_MMIO_INTERRUPT_STATUS) & VIRTIO_MMIO_INT_CONFIG);
	REQUIRE(!driver_has_used(0));
	driver_reset();
	driver_start(device, ALL_FEATURES);
	require_service();
}

static const struct {
	const char *fault;
	struct vring_desc direct[2], indirect;
} bad_chains[] = {
	{ "outside RAM", .direct = { { RAM_BYTES - 1, 2, WRITE, 0 } } },
	{ "outside RAM", .direct = { { UINT64_MAX, 2, WRITE, 0 } } },
	{ "outside RAM", .direct = { { DATA, UINT32_MAX, 0, 0 } } },
	{ "out of range", .direct = { { DATA, 1, NEXT, QUEUE_SIZE } } },
	{ "loops", .direct = { { DATA, 1, NEXT, 1 }, { DATA, 1, NEXT, 0 } } },
	{ "larger than 4 GiB", .direct = { { 0, RAM_BYTES, NEXT, 0 } } },
	{ "follows a writable", .direct = { { DATA, 1, WRITE | NEXT, 1 }, { DATA, 1, 0, 0 } } },
	{ "nested", { { TABLE, 16, INDIRECT, 0 } }, { TABLE, 16, INDIRECT, 0 } },
	{ "chained", { { TABLE, 16, INDIRECT | NEXT, 1 } }, { DATA, 1, 0, 0 } },
	{ "malformed", { { TABLE, 17, INDIRECT, 0 } }, { DATA, 1, 0, 0 } },
	{ "malformed", .direct = { { RAM_BYTES - 16, 32, INDIRECT, 0 } } },
	{ "out of range", .direct = { { TABLE, 0, INDIRECT, 0 } } },
	{ "out of range", { { TABLE, 16, INDIRECT, 0 } }, { DATA, 1, NEXT, 1 } },
	{ "loops", { { TABLE, 16, INDIRECT, 0 } }, { DATA, 0, NEXT, 0 } },
};

TEST_EACH(a_bad_chain_needs_a_reset_which_mends_the_device, ARRAY_LEN(bad_chains))
{
	struct virtio_device *device = open_rng(round);

	driver_start(device, ALL_FEATURES);
	memcpy(queues[0].descriptors, bad_chains[round].direct, sizeof(bad_chains[round].direct));
	*(struct vring_desc *)guest_pointer(TABLE) = bad_chains[round].indirect;
	driver_offer_head(0, 0);
	require_fault_and_recovery(device, bad_chains[round].fault);
}

static const struct {
	const char *fault;
	unsigned offset;
	uint32_t value;
} bad_queues[] = {
	{ "size", VIRTIO_MMIO_QUEUE_NUM, 0 },
	{ "size", VIRTIO_MMIO_QUEUE_NUM, 3 },
	{ "size", VIRTIO_MMIO_QUEUE_NUM, 0x10000 + QUEUE_SIZE },
	{ "misaligned", VIRTIO_MMIO_QUEUE_DESC_LOW, 8 },
	{ "misaligned", VIRTIO_MMIO_QUEUE_USED_LOW, 2 },
	{ "outside RAM", VIRTIO_MMIO_QUEUE_DESC_HIGH, 1 },
	{ "outside RAM", VIRTIO_MMIO_QUEUE_AVAIL_LOW, RAM_BYTES - 4 - 2UL * QUEUE_SIZE },
	{ "outside RAM", VIRTIO_MMIO_QUEUE_USED_LOW, RAM_BYTES - 4 - 8UL * QUEUE_SIZE },
};

TEST_EACH(a_bad_queue_never_starts, ARRAY_LEN(bad_queues))
{
	struct virtio_device *device = open_rng(round);

	driver_prepare(device, ALL_FEATURES);
	driver_write(bad_queues[round].offset, bad_queues[round].value);
	driver_go();
	offer_one();
	require_fault_and_recovery(device, bad_queues[round].fault);
}

TEST(an_available_index_may_not_jump)
{
	struct virtio_device *device = open_rng(round);

	driver_start(device, ALL_FEATURES);
	queues[0].available->idx = QUEUE_SIZE;
	offer_one();
	require_fault_and_recovery(device, "jumped");
}

TEST(a_head_must_be_in_the_table)
{
	struct virtio_device *device = open_rng(round);

	driver_start(device, ALL_FEATURES);
	driver_offer_head(0, UINT16_MAX);
	require_fault_and_recovery(device, "out of range");
}

TEST_EACH(a_running_queue_cannot_be_changed, ARRAY_LEN(bad_queues))
{
	struct virtio_device *device = open_rng(round);

	driver_start(device, ALL_FEATURES);
	driver_write(bad_queues[round].offset, bad_queues[round].value);
	REQUIRE(device->queues[0].size == QUEUE_SIZE);
	offer_one();
	require_fault_and_recovery(device, "changed while it ran");
}

TEST(a_queue_that_does_not_exist_has_no_size)
{
	driver_prepare(open_rng(round), ALL_FEATURES);
	driver_write(VIRTIO_MMIO_QUEUE_SEL, UINT32_MAX);
	driver_write(VIRTIO_MMIO_QUEUE_READY, 0);
	REQUIRE(!last_fault[0]);
	driver_write(VIRTIO_MMIO_QUEUE_READY, 1);
	CONTAINS(last_fault, "does not exist");
	REQUIRE(!driver_read(VIRTIO_MMIO_QUEUE_NUM_MAX) && !driver_read(VIRTIO_MMIO_QUEUE_READY));
}

TEST(a_legacy_driver_is_refused)
{
	driver_prepare(open_rng(round), ~BIT(VIRTIO_F_VERSION_1));
	REQUIRE(!(driver_read(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_FEATURES_OK));
}

TEST(a_feature_that_was_not_offered_is_refused)
{
	driver_switch_to(open_rng(round));
	driver_write(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
	driver_write(VIRTIO_MMIO_DRIVER_FEATURES,
		     (BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_F_RING_PACKED)) >> 32);
	driver_write(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
	REQUIRE(!(driver_read(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_FEATURES_OK));
}

TEST(the_page_that_the_guest_reads_holds_nothing_past_the_configuration)
{
	const uint8_t mac[] = { 1, 2, 3, 4, 5, 6 };

	guest_create(round);
	struct virtio_device *device = virtio_net_open(&host, -1, mac, &problem);
	driver_start(device, ALL_FEATURES);
	for (unsigned at = VIRTIO_MMIO_CONFIG; at < PAGE_BYTES; at += 4)
		driver_write(at, UINT32_MAX);
	CONTAINS(last_fault, "past the configuration");
	REQUIRE((uintptr_t)&device->registers % PAGE_BYTES == 0);
	REQUIRE(driver_read(VIRTIO_MMIO_CONFIG) == 0x04030201);
	for (unsigned at = VIRTIO_MMIO_CONFIG + 8; at < PAGE_BYTES; at += 4)
		REQUIRE(driver_read(at) == 0);
}

TEST_EACH(indices_wrap, ENGINES)
{
	driver_start(open_rng(round), ALL_FEATURES);
	for (int batch = 0; batch < 350; batch++) {
		for (int i = 0; i < 200; i++)
			offer_one();
		for (int i = 0; i < 200; i++)
			REQUIRE(driver_await(0).id == (uint32_t)(batch * 200 + i) % QUEUE_SIZE);
	}
}

TEST(the_event_index_works_in_both_directions)
{
	driver_start(open_rng(round), ALL_FEATURES);
	queues[0].available->ring[QUEUE_SIZE] = 2;
	for (uint16_t done = 1; done <= 4; done++) {
		require_service();
		REQUIRE(driver_interrupted() == (done == 3));
		REQUIRE(*(uint16_t *)&queues[0].used->ring[QUEUE_SIZE] == done);
	}
}

TEST(without_the_event_index_a_flag_holds_interrupts_back)
{
	driver_start(open_rng(round), ~BIT(VIRTIO_RING_F_EVENT_IDX));
	require_service();
	REQUIRE(driver_interrupted());
	queues[0].available->flags = VRING_AVAIL_F_NO_INTERRUPT;
	require_service();
	REQUIRE(!driver_interrupted());
}

TEST(a_busy_queue_gives_the_loop_back)
{
	driver_start(open_rng(round), ALL_FEATURES);
	for (int i = 0; i < QUEUE_SIZE; i++)
		offer_one();
	driver_await(0);
	REQUIRE(queues[0].used->idx == VIRTIO_BUDGET);
}

TEST(entropy_is_fresh_and_the_guest_does_not_choose_how_much)
{
	driver_start(open_rng(round), ALL_FEATURES);
	struct buffer first = { guest_allocate(MIB), MIB, true },
		      second = { guest_allocate(MIB), MIB, true };
	driver_offer(0, &first, 1);
	driver_offer(0, &second, 1);
	REQUIRE(driver_await(0).len == 256 && driver_await(0).len == 256);
	REQUIRE(memcmp(first.data, second.data, 256) != 0);
}

TEST(the_balloon_frees_only_whole_pages_that_were_reported)
{
	guest_create(round);
	driver_start(virtio_balloon_open(&host, &problem), ALL_FEATURES);
	uint8_t *area = memset(guest_allocate(5 * 4096UL), 1, 5 * 4096UL);
	uint8_t *page = area + 4096 + -(uintptr_t)area % 4096;
	driver_offer(2, &(struct buffer){ page - 10, 4096 + 20, true }, 1);
	driver_await(2);
	REQUIRE(page[-1] == 1 && page[0] == 0 && page[4095] == 0 && page[4096] == 1);
}

TEST(what_a_device_writes_is_marked_dirty)
{
	static uint8_t dirty[RAM_BYTES / 4096 / 8];

	driver_start(open_rng(round), ALL_FEATURES);
	((struct guest_memory *)host.memory)->dirty = dirty;
	driver_offer(0, &(struct buffer){ guest_pointer(MIB - 1), 2, true }, 1);
	driver_await(0);
	REQUIRE(bit_test(dirty, 255) && bit_test(dirty, 256) && !bit_test(dirty, 257));
	REQUIRE(bit_test(dirty, guest_address(queues[0].used) / 4096));
}

TEST(a_write_that_ends_after_its_mark_was_taken_is_marked_again)
{
	static uint8_t dirty[RAM_BYTES / 4096 / 8];
	struct virtio_device *device = open_rng(round);
	struct virtq_chain chain;

	driver_start(device, ALL_FEATURES);
	guest_settle();
	virtio_pause(device, true);
	driver_offer(0, &(struct buffer){ guest_pointer(MIB), 2, true }, 1);
	REQUIRE(virtq_pop(&device->queues[0], &chain) && !virtio_is_at_rest(device));
	((struct guest_memory *)host.memory)->dirty = dirty;
	virtq_push(&device->queues[0], &chain, 2);
	REQUIRE(bit_test(dirty, 256));
}

static uint8_t saved[KIB];

/* Returns how many bytes it took, or -1. */
static ssize_t transfer(struct virtio_device *device, bool is_loading, size_t size)
{
	struct state state = { is_loading, .next = saved, .end = saved + size, .err = &problem };

	virtio_transfer(device, &state);
	return state.has_failed ? -1 : state.next - saved;
}

static size_t save(struct virtio_device *device)
{
	virtio_pause(device, true);
	guest_settle();
	REQUIRE(virtio_is_at_rest(device));
	ssize_t size = transfer(device, false, sizeof(saved));
	SUCCEEDS(size);
	return (size_t)size;
}

TEST(a_device_that_is_loaded_serves_what_was_waiting_and_interrupts_again)
{
	struct virtio_device *old = open_rng(round), *new = virtio_rng_open(&host, &problem);

	driver_start(old, ALL_FEATURES);
	require_service();
	size_t size = save(old);
	uint16_t waiting = driver_offer(0, &(struct buffer){ guest_pointer(DATA), 5, true }, 1);
	guest_settle();
	REQUIRE(!driver_has_used(0));

	FAILS_WITH(transfer(new, true, size - 1), "has no published_used of 2 bytes");
	driver_switch_to(new);
	SUCCEEDS(transfer(new, true, size));
	REQUIRE(driver_interrupted() && driver_await(0).id == waiting);
	require_service();
}

TEST_EACH(no_damage_to_its_saved_state_breaks_a_device, 4)
{
	struct virtio_device *old = open_rng(round);
	unsigned refused = 0;

	driver_start(old, ALL_FEATURES);
	require_service();
	for (int life = 0; life < 100; life++) {
		size_t size = save(old);

		saved[random_below(size)] ^= (uint8_t)BIT(random_below(8));
		refused += transfer(virtio_rng_open(&host, &problem), true, size) < 0;
		guest_settle();
	}
	REQUIRE(refused > 0 && refused < 100);
}

TEST_EACH(no_run_of_register_writes_and_rubbish_breaks_a_device, 8)
{
	struct virtio_device *device = open_rng(round);

	for (int life = 0; life < 100; life++) {
		driver_prepare(device, random_below(2) ? ALL_FEATURES : BIT(VIRTIO_F_VERSION_1));
		for (uint64_t i = random_below(4); i; i--)
			driver_write(4 * (unsigned)random_below(80),
				     1 + (uint32_t)random_below(BIT(random_below(32))));
		driver_go();
		for (int i = 0; i < QUEUE_SIZE; i++)
			queues[0].descriptors[i] =
				(struct vring_desc){ random_below(BIT(random_below(28))),
						     (uint32_t)random_below(BIT(random_below(28))),
						     (uint16_t)random_below(5),
						     (uint16_t)random_below(QUEUE_SIZE + 2) };
		for (int i = 0; i < 20; i++)
			driver_offer_head(0, (uint16_t)random_below(QUEUE_SIZE + 2));
		guest_settle();
		driver_reset();
	}
	driver_start(device, ALL_FEATURES);
	require_service();
}
