/* What the stack, the proxy and the resolver may send. Only checked values may come of it. */
#include <arpa/nameser.h>
#include <ctype.h>
#include <unistd.h>

#include "fd.h"
#include "fuzz.h"
#include "gateway_events.h"

static struct input *input;

__typeof__(jail_receive) __wrap_jail_receive;
__typeof__(jail_reject) __wrap_jail_reject;

enum jail_event __wrap_jail_receive(struct jail *jail, void *message, struct error *err)
{
	(void)err;
	take_into(input, message, jail->message_bytes);
	return JAIL_MESSAGE;
}

enum jail_event __wrap_jail_reject(struct jail *jail, struct error *err)
{
	(void)jail;
	(void)err;
	return JAIL_MISBEHAVED;
}

static void check_text(const char *text, size_t capacity)
{
	HOLDS(memchr(text, '\0', capacity));
	for (; *text; text++)
		HOLDS(!iscntrl((uint8_t)*text));
}

static void check_name(const char *name, size_t capacity)
{
	check_text(name, MIN(capacity, NAME_BYTES));
	HOLDS(name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
}

static void read_stack(void)
{
	struct stack_event event;
	struct jail stack = { .message_bytes = sizeof(event) };

	if (gateway_read_stack(&stack, &event, &problem) != JAIL_MESSAGE)
		return;
	HOLDS(event.kind >= STACK_LOOKUP && event.kind <= STACK_BAD_LOOKUP);
	if (event.kind == STACK_LOOKUP || event.kind == STACK_BAD_LOOKUP) {
		HOLDS(event.lookup.request_id < GATEWAY_MAX_LOOKUPS);
		(event.kind == STACK_LOOKUP ? check_name : check_text)(event.lookup.name,
								       sizeof(event.lookup.name));
	}
	if (event.kind == STACK_CONNECT)
		HOLDS(event.connect.port && (event.connect.protocol == IPPROTO_TCP ||
					     event.connect.protocol == IPPROTO_UDP));
	if (event.kind == STACK_DROPPED)
		HOLDS(event.dropped.reason < DROP_KIND_COUNT);
}

static void read_proxy(void)
{
	struct proxy_event event;
	struct jail proxy = { .message_bytes = sizeof(event) };

	if (gateway_read_proxy(&proxy, &event, &problem) != JAIL_MESSAGE)
		return;
	if (event.kind == PROXY_ENDED) {
		HOLDS(event.ended.how <= END_FAILED);
		check_text(event.ended.reason, sizeof(event.ended.reason));
		return;
	}
	HOLDS(event.kind == PROXY_WITHHELD && event.withheld.sign < SIGN_COUNT);
	(event.withheld.sign >= SIGN_HOST_OF_CONNECT ? check_name : check_text)(
		event.withheld.name, sizeof(event.withheld.name));
}

static void read_resolver(void)
{
	struct iovec sent = take_rest(input);
	struct resolver_answer answer;
	int ends[2];

	make_sockets(SOCK_SEQPACKET, ends);
	(void)!write(ends[1], sent.iov_base, sent.iov_len);
	if (gateway_read_resolver(ends[0], &answer) > 0) {
		HOLDS(sent.iov_len == sizeof(answer));
		HOLDS(answer.found.count <= RESOLVER_MAX_ADDRESSES &&
		      answer.found.code <= ns_r_nxdomain);
		check_text(answer.name, sizeof(answer.name));
	}
	FOR_EACH (end, ends)
		fd_close(end);
}

void fuzz_one(struct input *given)
{
	static void (*const readers[])(void) = { read_stack, read_proxy, read_resolver };

	input = given;
	readers[take_below(input, ARRAY_LEN(readers))]();
}
