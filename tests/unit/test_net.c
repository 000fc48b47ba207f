/* A socket that keeps message boundaries stands in for the TAP. */
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <sys/socket.h>
#include <unistd.h>

#include "clock.h"
#include "driver.h"
#include "virtio_devices.h"

enum {
	RECEIVE,
	TRANSMIT
};

struct frame {
	struct virtio_net_hdr_v1 header;
	uint8_t bytes[5000];
};

static const uint8_t mac[NET_MAC_BYTES] = { 6 };
static int wire;
static uint16_t announced_offloads;

static void start_card(int round, uint64_t features)
{
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	wire = ends[0];
	guest_create(round);
	driver_start(virtio_net_open(&host, ends[1], mac, &problem), features);
}

static struct frame *make_frame(uint8_t flags, uint8_t gso_type)
{
	struct frame *frame = guest_allocate(sizeof(*frame));

	frame->header = (struct virtio_net_hdr_v1){ .flags = flags, .gso_type = gso_type };
	random_fill(frame->bytes, sizeof(frame->bytes));
	return frame;
}

/* Returns whether it came out whole. Either way, the guest gets its buffers back. */
static bool transmit(struct frame *frame, size_t size)
{
	struct buffer chain[] = { { frame, 5, false }, { (uint8_t *)frame + 5, size - 5, false } };
	struct frame seen = { 0 };

	driver_offer(TRANSMIT, chain, ARRAY_LEN(chain));
	driver_await(TRANSMIT);
	ssize_t seen_size = read(wire, &seen, sizeof(seen));
	announced_offloads = seen.header.num_buffers;
	seen.header.num_buffers = frame->header.num_buffers;
	REQUIRE(seen_size < 0 || (seen_size == (ssize_t)size && memcmp(&seen, frame, size) == 0));
	return seen_size > 0;
}

static void arrive(const struct frame *frame, size_t size)
{
	REQUIRE(write(wire, frame, size) == (ssize_t)size);
	guest_settle();
}

TEST_EACH(bad_frames_are_dropped_and_the_card_goes_on, ENGINES)
{
	start_card(round, ALL_FEATURES);
	REQUIRE(!transmit(make_frame(0, 0), 20));
	REQUIRE(!transmit(make_frame(0, 0), MIB));
	CONTAINS(last_refusal, "too short or too long");
	REQUIRE(!transmit(make_frame(0, VIRTIO_NET_HDR_GSO_UDP), 100));
	CONTAINS(last_refusal, "not negotiated");
	REQUIRE(transmit(make_frame(VIRTIO_NET_HDR_F_NEEDS_CSUM, VIRTIO_NET_HDR_GSO_TCPV4),
			 sizeof(struct frame)));
}

TEST_EACH(no_kick_is_asked_for_until_the_last_frame_has_gone, ENGINES)
{
	start_card(round, ALL_FEATURES);
	const uint16_t *kick_after = (uint16_t *)&queues[TRANSMIT].used->ring[QUEUE_SIZE];
	struct buffer frame = { make_frame(0, 0), sizeof(struct frame), false };
	uint16_t offered = 0;

	/* Nobody reads the wire, so a frame is held at last. */
	for (; queues[TRANSMIT].used->idx == offered; offered++) {
		REQUIRE(*kick_after == offered);
		driver_offer(TRANSMIT, &frame, 1);
		guest_settle();
	}
	REQUIRE(*kick_after == offered - 1);
	while (read(wire, &(char){ 0 }, 1) > 0)
		continue;
	while (queues[TRANSMIT].used->idx != offered)
		guest_turn();
	REQUIRE(*kick_after == offered);
}

static void queue_frames(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		driver_offer(RECEIVE, &(struct buffer){ guest_allocate(100), 100, true }, 1);
		REQUIRE(write(wire, make_frame(0, 0), 100) == 100);
	}
}

TEST_EACH(waiting_frames_are_delivered_together_and_do_not_starve_the_sender, ENGINES)
{
	start_card(round, ALL_FEATURES);
	queue_frames(5);
	while (!queues[RECEIVE].used->idx)
		guest_turn();
	REQUIRE(queues[RECEIVE].used->idx == 5);

	queue_frames(50);
	REQUIRE(transmit(make_frame(0, 0), 100));
	REQUIRE(queues[RECEIVE].used->idx == 5 + 16);
	guest_settle();
	REQUIRE(queues[RECEIVE].used->idx == 55);
}

TEST(offloads_follow_the_features_and_not_the_frame)
{
	start_card(round, BIT(VIRTIO_F_VERSION_1));
	REQUIRE(!transmit(make_frame(VIRTIO_NET_HDR_F_NEEDS_CSUM, 0), 100));
	REQUIRE(!transmit(make_frame(0, VIRTIO_NET_HDR_GSO_TCPV6), 100));
	REQUIRE(transmit(make_frame(0, 0), 100));

	driver_offer(RECEIVE, &(struct buffer){ guest_allocate(2000), 2000, true }, 1);
	arrive(make_frame(0, VIRTIO_NET_HDR_GSO_TCPV4), 200);
	arrive(make_frame(0, 0), 3000); /* too large, with no merging */
	arrive(make_frame(0, 0), 100);
	REQUIRE(driver_await(RECEIVE).len == 100);
}

TEST_EACH(each_frame_says_which_offloads_the_guest_accepts, 4)
{
	static const struct {
		uint64_t refused_features;
		uint16_t offloads;
	} cases[] = {
		{ 0, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 },
		{ BIT(VIRTIO_NET_F_GUEST_TSO4), TUN_F_CSUM | TUN_F_TSO6 },
		{ BIT(VIRTIO_NET_F_GUEST_TSO4) | BIT(VIRTIO_NET_F_GUEST_TSO6), TUN_F_CSUM },
		{ BIT(VIRTIO_NET_F_GUEST_CSUM), 0 },
	};

	start_card(0, ALL_FEATURES & ~cases[round].refused_features);
	struct frame *frame = make_frame(0, 0);
	frame->header.num_buffers = UINT16_MAX;
	REQUIRE(transmit(frame, 100) && announced_offloads == cases[round].offloads);
}

TEST_EACH(a_large_frame_waits_until_enough_buffers_can_be_merged, ENGINES)
{
	start_card(round, ALL_FEATURES);
	struct frame *sent = make_frame(0, VIRTIO_NET_HDR_GSO_TCPV4), *seen = guest_allocate(6000);

	arrive(sent, sizeof(*sent));
	for (size_t at = 0; at < sizeof(*sent); at += 2000) {
		REQUIRE(!driver_has_used(RECEIVE));
		driver_offer(RECEIVE, &(struct buffer){ (uint8_t *)seen + at, 2000, true }, 1);
		guest_settle();
	}
	REQUIRE(driver_await(RECEIVE).len == 2000 && driver_await(RECEIVE).len == 2000);
	REQUIRE(driver_await(RECEIVE).len == sizeof(*sent) - 4000);
	REQUIRE(seen->header.num_buffers == 3 && seen->header.gso_type == VIRTIO_NET_HDR_GSO_TCPV4);
	REQUIRE(memcmp(seen->bytes, sent->bytes, sizeof(sent->bytes)) == 0);
}

TEST(with_no_tap_the_link_is_down_and_frames_vanish)
{
	guest_create(round);
	driver_start(virtio_net_open(&host, -1, mac, &problem), ALL_FEATURES);
	REQUIRE(driver_read(VIRTIO_MMIO_CONFIG + 4) >> 16 == 0);
	for (int i = 0; i < 100; i++)
		driver_offer(TRANSMIT, &(struct buffer){ guest_allocate(100), 100, false }, 1);
	for (int i = 0; i < 100; i++)
		REQUIRE(driver_await(TRANSMIT).len == 0);
}

TEST_EACH(frames_keep_to_the_rate_each_way, ENGINES)
{
	const size_t count = 20, size = sizeof(((struct frame *)NULL)->bytes);

	start_card(round, ALL_FEATURES);
	host.throttles[THROTTLE_RECEIVE].bytes_per_s = 4 * count * size;
	host.throttles[THROTTLE_TRANSMIT].bytes_per_s = 4 * count * size;
	uint64_t earliest_ns = clock_after_ms(130); /* a quarter second, less what may be saved */
	for (size_t i = 0; i < count; i++)
		REQUIRE(transmit(make_frame(0, 0), sizeof(struct frame)));
	REQUIRE(clock_now_ns() > earliest_ns && host.traffic->net_sent_bytes == count * size);

	earliest_ns = clock_after_ms(130);
	for (size_t i = 0; i < count; i++) {
		struct buffer room = { make_frame(0, 0), sizeof(struct frame), true };

		driver_offer(RECEIVE, &room, 1);
		arrive(make_frame(0, 0), sizeof(struct frame));
		REQUIRE(driver_await(RECEIVE).len == sizeof(struct frame));
	}
	REQUIRE(clock_now_ns() > earliest_ns && host.traffic->net_received_bytes == count * size);
}
