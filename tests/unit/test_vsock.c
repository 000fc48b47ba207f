#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "driver.h"
#include "vsock/virtio_vsock.h"

#define PAYLOAD_BYTES 4096U
#define GUEST_PORT 7
#define OP(name) VIRTIO_VSOCK_OP_##name

enum {
	RECEIVE,
	TRANSMIT
};

struct packet {
	struct virtio_vsock_hdr header;
	uint8_t payload[PAYLOAD_BYTES];
};

static struct virtio_device *device;
static uint32_t last_id, dials, guest_window = 64 * KIB, guest_consumed;

static void note_dial(const struct device_host *unused, uint32_t id, uint32_t guest_port,
		      uint32_t host_port)
{
	(void)unused;
	(void)host_port;
	REQUIRE(guest_port == GUEST_PORT);
	last_id = id;
	dials++;
}

static void start_vsock(int round)
{
	guest_create(round);
	device = virtio_vsock_open(&host, note_dial, &problem);
	driver_start(device, ALL_FEATURES);
}

static struct packet *make_packet(uint32_t port, uint16_t op)
{
	struct packet *packet = guest_allocate(sizeof(*packet));

	packet->header = (struct virtio_vsock_hdr){
		.src_cid = VSOCK_GUEST_CID,
		.dst_cid = 2,
		.src_port = GUEST_PORT,
		.dst_port = port,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = op,
		.buf_alloc = guest_window,
		.fwd_cnt = guest_consumed,
	};
	return packet;
}

static void send_packet(struct packet *packet)
{
	driver_offer(TRANSMIT, &(struct buffer){ packet, sizeof(*packet), false }, 1);
	driver_await(TRANSMIT);
	guest_settle();
}

static void send_data(uint32_t port, const void *data, uint32_t size)
{
	struct packet *packet = make_packet(port, OP(RW));

	packet->header.len = size;
	memcpy(packet->payload, data, size);
	send_packet(packet);
}

static void send_shutdown(uint32_t port, uint32_t flags)
{
	struct packet *packet = make_packet(port, OP(SHUTDOWN));

	packet->header.flags = flags;
	send_packet(packet);
}

/* The next packet for the guest, or NULL if the device has none. */
static const struct packet *receive(void)
{
	static struct packet *offered;

	if (!offered || queues[RECEIVE].available->idx == queues[RECEIVE].next_used) {
		offered = guest_allocate(sizeof(*offered));
		driver_offer(RECEIVE, &(struct buffer){ offered, sizeof(*offered), true }, 1);
	}
	guest_settle();
	if (!driver_has_used(RECEIVE))
		return NULL;
	REQUIRE(driver_await(RECEIVE).len == sizeof(offered->header) + offered->header.len);
	return offered;
}

static const struct packet *expect(uint16_t op)
{
	const struct packet *packet = receive();

	REQUIRE(packet && packet->header.op == op);
	return packet;
}

/* The guest dials PORT. Returns the host's end. */
static int dial(uint32_t port)
{
	int ends[2];

	make_sockets(SOCK_STREAM, ends);
	send_packet(make_packet(port, OP(REQUEST)));
	vsock_answer(device, last_id, ends[1]);
	REQUIRE(expect(OP(RESPONSE))->header.src_port == port);
	return ends[0];
}

/* What the socket holds: "" at its end, and "(nothing)" if it is open and empty. */
static const char *host_reads(int socket)
{
	static char text[64];
	ssize_t size = read(socket, memset(text, 0, sizeof(text)), sizeof(text) - 1);

	return size < 0 ? "(nothing)" : text;
}

TEST_EACH(an_isolated_guest_keeps_only_the_connection_to_one_port, ENGINES)
{
	int call[2];

	start_vsock(round);
	int kept = dial(1), other = dial(2);
	make_sockets(SOCK_STREAM, call);
	vsock_call(device, GUEST_PORT, call[1]);
	uint32_t call_port = expect(OP(REQUEST))->header.src_port;

	vsock_reset_others(device, 1);
	vsock_reset_others(device, 1);
	REQUIRE(expect(OP(RST))->header.src_port == 2);
	REQUIRE(expect(OP(RST))->header.src_port == call_port);
	REQUIRE(!receive());
	send_data(1, "still", 5);
	send_data(2, "late", 4);
	ck_assert_str_eq(host_reads(kept), "still");
	ck_assert_str_eq(host_reads(other), "");
	ck_assert_str_eq(host_reads(call[0]), "");
}

TEST_EACH(the_host_calls_and_each_side_closes_its_half, ENGINES)
{
	int ends[2];
	char greeting[32];

	start_vsock(round);
	make_sockets(SOCK_STREAM, ends);
	SUCCEEDS(write(ends[0], "early", 5));
	vsock_call(device, GUEST_PORT, ends[1]);
	uint32_t port = expect(OP(REQUEST))->header.src_port;
	REQUIRE(!receive());
	send_packet(make_packet(port, OP(RESPONSE)));
	snprintf(greeting, sizeof(greeting), "OK %u\n", port);
	ck_assert_str_eq(host_reads(ends[0]), greeting);
	ck_assert_str_eq((const char *)expect(OP(RW))->payload, "early");

	shutdown(ends[0], SHUT_WR);
	REQUIRE(expect(OP(SHUTDOWN))->header.flags == VIRTIO_VSOCK_SHUTDOWN_SEND);
	send_data(port, "late", 4);
	ck_assert_str_eq(host_reads(ends[0]), "late");
	ck_assert_str_eq(host_reads(ends[0]), "(nothing)");
	send_shutdown(port, VSOCK_SHUTDOWN_BOTH);
	expect(OP(RST));
	ck_assert_str_eq(host_reads(ends[0]), "");
}

TEST_EACH(the_guest_closes_its_half_and_goes_on_reading, ENGINES)
{
	start_vsock(round);
	int socket = dial(80);
	send_shutdown(80, VIRTIO_VSOCK_SHUTDOWN_SEND);
	ck_assert_str_eq(host_reads(socket), "");
	SUCCEEDS(write(socket, "reply", 5));
	ck_assert_str_eq((const char *)expect(OP(RW))->payload, "reply");
}

TEST(a_refused_dial_and_a_stray_packet_get_resets_but_a_reset_gets_none)
{
	start_vsock(round);
	send_packet(make_packet(80, OP(REQUEST)));
	vsock_answer(device, last_id, -1);
	expect(OP(RST));
	send_data(81, "x", 1);
	expect(OP(RST));
	send_packet(make_packet(82, OP(RST)));
	REQUIRE(!receive());
}

TEST_EACH(the_guest_gets_no_more_than_its_credit_even_as_the_counters_wrap, ENGINES)
{
	start_vsock(round);
	guest_window = 10;
	int socket = dial(80);
	struct connection *connection = &CONTAINER_OF(device, struct vsock, device)->connections[0];
	connection->sent = connection->guest_consumed = guest_consumed = UINT32_MAX - 3;

	SUCCEEDS(write(socket, "0123456789abcdefghij", 20));
	ck_assert_str_eq((const char *)expect(OP(RW))->payload, "0123456789");
	REQUIRE(!receive());
	guest_consumed += 6;
	send_packet(make_packet(80, OP(CREDIT_UPDATE)));
	ck_assert_str_eq((const char *)expect(OP(RW))->payload, "abcdef");
	guest_consumed += 1000; /* more than it was sent */
	send_packet(make_packet(80, OP(CREDIT_UPDATE)));
	REQUIRE(!receive());
}

TEST_EACH(a_guest_that_ignores_our_credit_loses_that_connection_alone, ENGINES)
{
	static uint8_t sent[2 * MIB], seen[sizeof(sent)];
	const struct packet *packet = NULL;
	size_t sent_size = 0, seen_size = 0;

	start_vsock(round);
	int stalled = dial(80), other = dial(81);
	random_fill(sent, sizeof(sent));
	for (; !packet || packet->header.op != OP(RST);
	     packet = receive(), sent_size += PAYLOAD_BYTES) {
		REQUIRE(sent_size < sizeof(sent));
		send_data(80, sent + sent_size, PAYLOAD_BYTES);
	}
	CONTAINS(last_refusal, "larger than its credit");
	send_data(81, "still here", 10);
	ck_assert_str_eq(host_reads(other), "still here");

	/* All that was within the window still arrives, in order. */
	REQUIRE(!vsock_is_drained(device));
	for (ssize_t size; (size = read(stalled, seen + seen_size, 5000)); guest_settle())
		seen_size += (size_t)MAX(size, 0);
	REQUIRE(seen_size > VSOCK_WINDOW && memcmp(seen, sent, seen_size) == 0);
	REQUIRE(vsock_is_drained(device));
}

TEST(a_length_past_the_buffer_is_not_believed)
{
	start_vsock(round);
	int socket = dial(80);
	struct packet *packet = make_packet(80, OP(RW));
	packet->header.len = PAYLOAD_BYTES + 1;
	send_packet(packet);
	expect(OP(RST));
	ck_assert_str_eq(host_reads(socket), "");
}

TEST(connections_are_limited_and_the_loop_idles_with_no_buffers_to_fill)
{
	start_vsock(round);
	for (uint32_t port = 0; port < 4 * VSOCK_MAX_CONNECTIONS; port++)
		send_packet(make_packet(port, OP(REQUEST)));
	REQUIRE(dials == VSOCK_MAX_CONNECTIONS);
	REQUIRE(expect(OP(RST))->header.src_port == VSOCK_MAX_CONNECTIONS);
}

TEST_EACH(a_thousand_connections_work_at_once_and_a_reset_ends_them_all, ENGINES)
{
	static int sockets[1000];
	struct rlimit limit;

	SUCCEEDS(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	SUCCEEDS(setrlimit(RLIMIT_NOFILE, &limit));
	start_vsock(round);
	for (uint32_t port = 0; port < ARRAY_LEN(sockets); port++)
		sockets[port] = dial(port);
	for (uint32_t port = 0; port < ARRAY_LEN(sockets); port++)
		SUCCEEDS(write(sockets[port], &port, sizeof(port)));
	FOR_EACH (socket, sockets) {
		const struct packet *packet = expect(OP(RW));
		uint32_t port = packet->header.src_port;

		REQUIRE(memcmp(packet->payload, &port, sizeof(port)) == 0);
	}
	driver_reset();
	guest_settle();
	FOR_EACH (socket, sockets)
		REQUIRE(!host_reads(*socket)[0]);
}

TEST_EACH(no_run_of_packets_breaks_the_device, 4 * ENGINES)
{
	int sockets[4] = { -1, -1, -1, -1 };

	start_vsock(round);
	for (int step = 0; step < 1500; step++) {
		uint32_t port = (uint32_t)random_below(4);
		struct packet *packet = make_packet(port, (uint16_t)random_below(9));
		int ends[2];

		packet->header.len = (uint32_t)random_below(PAYLOAD_BYTES + 100);
		packet->header.flags = (uint32_t)random_below(4);
		packet->header.buf_alloc = (uint32_t)random_below(10000);
		send_packet(packet);
		if (random_below(3))
			receive();
		if (write(sockets[port], packet, random_below(3000)) < 0 || !random_below(10)) {
			close(sockets[port]);
			make_sockets(SOCK_STREAM, ends);
			sockets[port] = ends[0];
			vsock_answer(device, (uint32_t)random_below(6), ends[1]);
		}
	}
	driver_reset();
	driver_start(device, ALL_FEATURES);
	int socket = dial(80);
	send_data(80, "sound", 5);
	ck_assert_str_eq(host_reads(socket), "sound");
}

TEST(a_guest_that_is_loaded_hears_that_its_connections_are_gone)
{
	uint8_t saved[64] = { 0 };
	struct state state = { .next = saved, .end = saved + sizeof(saved), .err = &problem };

	start_vsock(round);
	uint32_t *event = memset(guest_allocate(sizeof(*event)), UINT8_MAX, sizeof(*event));
	driver_offer(2, &(struct buffer){ event, sizeof(*event), true }, 1);
	vsock_transfer(device, &state);
	virtio_wake(device);
	guest_settle();
	REQUIRE(!driver_has_used(2));

	state.next = saved;
	state.is_loading = true;
	vsock_transfer(device, &state);
	virtio_wake(device);
	REQUIRE(driver_await(2).len == sizeof(*event) &&
		*event == VIRTIO_VSOCK_EVENT_TRANSPORT_RESET);
}
