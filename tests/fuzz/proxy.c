/* The proxy's flows, between a guest and a server or proxy that both say anything. */
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "flow.h"
#include "fuzz.h"
#include "jail_child.h"

static unsigned reports;

__typeof__(jail_write) __wrap_jail_write;

void __wrap_jail_write(const void *message, size_t size)
{
	const struct proxy_event *event = message;

	HOLDS(size == sizeof(*event) && !reports);
	reports += event->kind == PROXY_ENDED;
}

void fuzz_prepare(void)
{
	static const char text[] = "secrets=K=value-of-K\0deny=evil.test\0tunnel_login=u:p\0";

	WORKS(settings_load(copy_exactly((struct iovec){ (void *)text, sizeof(text) }),
			    sizeof(text), &problem));
}

static void turn(struct flow *flow, bool is_late)
{
	static struct pollset set;

	pollset_clear(&set);
	flow_watch(flow, &set);
	if (is_late && flow->deadline_ns != UINT64_MAX)
		flow->deadline_ns = 0;
	pollset_add_deadline(&set, 0);
	pollset_wait(&set);
	flow_pump(flow);
}

static void act(struct input *input, int *end)
{
	struct iovec piece;

	switch (take_below(input, 8)) {
	case 0:
		drain(*end);
		break;
	case 1:
		shutdown(*end, (int)take_below(input, SHUT_RDWR + 1));
		break;
	case 2:
		fd_close(end);
		break;
	default:
		piece = take_piece(input);
		(void)!write(*end, piece.iov_base, piece.iov_len);
	}
}

void fuzz_one(struct input *input)
{
	uint64_t choices = take(input, 1);
	bool is_udp = (choices & 7) == 7;
	struct flow_spec spec = { .protocol = is_udp ? IPPROTO_UDP : IPPROTO_TCP,
				  .port = choices & 8 ? 443 : 8000,
				  .is_peer = !!(choices & 16),
				  .host = "a.test" };
	static struct flow flow;
	int guest[2], server[2];

	if (!is_udp) {
		spec.check = (uint8_t)take_below(input, CHECK_SAME_NAME + 1);
		spec.route = (uint8_t)take_below(input, ROUTE_COUNT);
		spec.secrets = (choices & 96) == 96;
		spec.watched = spec.secrets || choices & 128;
	}
	make_sockets(is_udp ? SOCK_SEQPACKET : SOCK_STREAM, guest);
	make_sockets(is_udp ? SOCK_SEQPACKET : SOCK_STREAM, server);
	reports = 0;
	flow_open(&flow, &spec,
		  (int[]){ guest[0], server[0], eventfd((choices & 7) == 6, EFD_NONBLOCK) });
	while (input->left && flow.stage != STAGE_OVER) {
		uint64_t who = take(input, 1);

		act(input, who & 1 ? &server[1] : &guest[1]);
		turn(&flow, who & 2);
	}
	if (flow.stage != STAGE_OVER)
		flow_reset(&flow, END_CLOSED, NULL);
	HOLDS(reports == 1);
	fd_close(&guest[1]);
	fd_close(&server[1]);
}
