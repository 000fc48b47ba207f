/*
 * vmm-stack, whole. Whenever it would wait, the input takes one step as its guest, its supervisor
 * or the proxy. A segment starts as the right next one of its conversation, and is then bent.
 */
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "fuzz.h"
#include "gateway_protocol.h"
#include "message.h"
#include "packet.h"
#include "pollset.h"
#include "wire.h"

#define CONVERSATIONS 4
#define FIRST_PORT 1000

static struct input *input;
static int control, frames;
static uint64_t now_ns = NS_PER_S;
static uint16_t offloads = TUN_F_CSUM | TUN_F_TSO4;
static struct stack_event request;
static struct conversation {
	struct packet next;
	int proxy;
} conversations[CONVERSATIONS];

static struct {
	struct virtio_net_hdr_v1 header;
	uint8_t frame[PACKET_MAX_FRAME_BYTES];
} wire;

__typeof__(pollset_wait) __wrap_pollset_wait, __real_pollset_wait;
__typeof__(clock_gettime) __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	(void)clock;
	*time = (struct timespec){ (time_t)(now_ns / NS_PER_S), (long)(now_ns % NS_PER_S) };
	return 0;
}

static void send_frame(size_t size, uint8_t flags)
{
	wire.header = (struct virtio_net_hdr_v1){ .flags = flags, .num_buffers = offloads };
	(void)!write(frames, &wire, sizeof(wire.header) + size);
}

static void announce_address(void)
{
	static const uint8_t arp[60] =
		"\xff\xff\xff\xff\xff\xff\2\0\0\0\0\1\x08\x06\0\1\x08\0\6\4\0\1"
		"\2\0\0\0\0\1\xc6\x12\0\2\0\0\0\0\0\0\xc6\x12\0\1";

	memcpy(wire.frame, arp, sizeof(arp));
	send_frame(sizeof(arp), 0);
}

static void read_stack(void)
{
	struct stack_event message;
	struct packet received;

	while (read(control, &message, sizeof(message)) > 0)
		if (message.kind == STACK_LOOKUP || message.kind == STACK_CONNECT)
			request = message;
	for (ssize_t size; (size = read(frames, &wire, sizeof(wire))) > 0;) {
		enum packet_kind kind =
			packet_parse(wire.frame, (size_t)size - sizeof(wire.header), &received);

		HOLDS(kind == PACKET_IP || kind == PACKET_ARP);
		HOLDS(kind == PACKET_ARP || wire.header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM ||
		      packet_is_intact(wire.frame));
		if (kind != PACKET_IP || received.protocol == IPPROTO_ICMP)
			continue;
		struct packet *next =
			&conversations[received.destination_port % CONVERSATIONS].next;
		*next = packet_reverse(&received);
		next->sequence = received.acknowledged;
		next->acknowledged = received.sequence + (uint32_t)received.payload_size +
				     !!(received.flags & (TH_SYN | TH_FIN));
		next->flags = received.flags == TH_SYN ? TH_SYN | TH_ACK : TH_ACK;
	}
}

static void begin(struct conversation *conversation)
{
	static const uint8_t protocols[] = { IPPROTO_TCP, IPPROTO_UDP, IPPROTO_UDP, IPPROTO_ICMP,
					     IPPROTO_TCP };
	uint64_t kind = take_below(input, ARRAY_LEN(protocols));

	conversation->next = (struct packet){
		.protocol = protocols[kind],
		.source = WIRE_GUEST_ADDRESS,
		.destination = kind < 2 ? WIRE_FIRST_NAMED_ADDRESS : WIRE_GATEWAY_ADDRESS,
		.source_port = (uint16_t)(FIRST_PORT + (conversation - conversations)),
		.destination_port = kind < 2 ? 80 : 53,
		.sequence = (uint32_t)take_number(input),
		.flags = TH_SYN,
	};
}

static void send_packet(struct conversation *conversation, bool is_bent)
{
	static const uint8_t bulk[WIRE_MTU];
	struct packet packet = conversation->next;
	struct iovec payload = take_piece(input);

	if (payload.iov_len == 1)
		payload = (struct iovec){ (void *)bulk,
					  *(uint8_t *)payload.iov_base * sizeof(bulk) / 256 };
	packet.payload = payload.iov_base;
	packet.payload_size = MIN(payload.iov_len, WIRE_MTU);
	packet.window = UINT16_MAX;
	packet.mss = WIRE_MTU;
	packet.has_scale = true;
	packet.scale = 2;
	if (is_bent) {
		packet.flags ^= (uint8_t)take(input, 1);
		packet.window -= (uint16_t)take_number(input);
		packet.sequence += take_error(input);
		packet.acknowledged += take_error(input);
		if (packet.flags & TH_SYN) {
			packet.mss = (uint16_t)take_number(input);
			packet.scale = (uint8_t)take(input, 1);
			packet.has_scale = packet.scale;
		}
	}
	conversation->next.sequence += (uint32_t)packet.payload_size;
	if (packet.protocol &&
	    (packet.protocol != IPPROTO_ICMP || packet.payload_size >= PACKET_ICMP_BYTES))
		send_frame(packet_build(&packet, wire.frame), 0);
}

static void command_stack(struct stack_command message, struct conversation *conversation)
{
	int ends[2] = { -1, -1 };

	if (conversation) {
		make_sockets(message.arrival.protocol == IPPROTO_UDP ? SOCK_SEQPACKET : SOCK_STREAM,
			     ends);
		fd_close(&conversation->proxy);
		conversation->proxy = ends[1];
	}
	WORKS(message_send(control, &message, sizeof(message), ends, 1));
	fd_close(ends);
}

/* As the resolver, which may also say nothing. */
static void send_response(struct stack_command message)
{
	struct iovec response = take_piece(input);
	int ends[2];

	message.kind = STACK_AWAIT_RESOLVER;
	make_sockets(SOCK_SEQPACKET, ends);
	if (response.iov_len)
		(void)!write(ends[1], response.iov_base, response.iov_len);
	WORKS(message_send(control, &message, sizeof(message), ends, 1));
	FOR_EACH (end, ends)
		fd_close(end);
}

static void connect_to_name_server(struct stack_command message)
{
	int ends[2];

	message.kind = STACK_GRANT_DNS;
	make_sockets(SOCK_STREAM, ends);
	WORKS(message_send(control, &message, sizeof(message), ends, ARRAY_LEN(ends)));
	FOR_EACH (end, ends)
		fd_close(end);
}

static void answer(struct conversation *conversation)
{
	uint64_t choice = take_below(input, 4);
	bool is_lookup = request.kind == STACK_LOOKUP, is_refused = choice == 3;
	struct stack_command command = {
		is_lookup ? STACK_ANSWER : STACK_GRANT,
		is_lookup ? request.lookup.request_id : request.connect.request_id,
		.answer = { WIRE_FIRST_NAMED_ADDRESS, is_refused ? 3 : 0, "a.test" },
		.arrival.protocol = request.connect.protocol
	};

	if (is_lookup && choice == 2)
		send_response(command);
	else if (request.kind == STACK_CONNECT && request.connect.address == WIRE_GATEWAY_ADDRESS &&
		 !is_refused)
		connect_to_name_server(command);
	else if (request.kind)
		command_stack(command, is_lookup || is_refused ? NULL : conversation);
	request.kind = 0;
}

static void step(void)
{
	uint64_t choice = take(input, 1);
	struct conversation *conversation = &conversations[choice / 16 % CONVERSATIONS];
	static const uint8_t bulk[100 * KIB];
	struct iovec piece;

	switch (choice % 16) {
	case 0:
		begin(conversation);
		/* fallthrough */
	case 1:
	case 2:
	case 3:
	case 4:
		send_packet(conversation, choice % 16 > 2);
		break;
	case 5:
	case 6:
		answer(conversation);
		break;
	case 7:
		command_stack(
			(struct stack_command){
				STACK_ARRIVAL,
				.arrival = { WIRE_GATEWAY_ADDRESS,
					     (uint16_t)(FIRST_PORT +
							(conversation - conversations)),
					     choice & 64 ? IPPROTO_UDP : IPPROTO_TCP,
					     choice & 128 } },
			conversation);
		break;
	case 8:
		(void)!write(conversation->proxy, bulk, take_number(input) % sizeof(bulk));
		break;
	case 9:
		drain(conversation->proxy);
		break;
	case 10:
		shutdown(conversation->proxy, (int)take_below(input, SHUT_RDWR + 1));
		break;
	case 11:
		fd_close(&conversation->proxy);
		break;
	case 12:
		now_ns += BIT(take_below(input, 20)) * NS_PER_MS;
		break;
	case 13:
		offloads = (uint16_t)(choice / 16);
		announce_address();
		break;
	default:
		piece = take_piece(input);
		memcpy(wire.frame, piece.iov_base, piece.iov_len);
		send_frame(piece.iov_len, (uint8_t)(choice % 2));
	}
}

void __wrap_pollset_wait(struct pollset *set)
{
	static unsigned turns_after_input;

	read_stack();
	if (input->left)
		step();
	else if (++turns_after_input == 2)
		shutdown(frames, SHUT_WR);
	else if (turns_after_input == 5)
		shutdown(control, SHUT_WR);
	pollset_add_deadline(set, 0);
	__real_pollset_wait(set);
}

void fuzz_one(struct input *given)
{
	int ends[2];

	input = given;
	FOR_EACH (conversation, conversations)
		conversation->proxy = -1;
	make_sockets(SOCK_SEQPACKET, ends);
	control = program_order(NULL, 0, ends, 1);
	frames = ends[1];
	announce_address();
	HOLDS(program_main() == EXIT_SUCCESS);
}
