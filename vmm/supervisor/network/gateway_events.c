#include "gateway_events.h"

#include <arpa/nameser.h>
#include <string.h>

#include "message.h"
#include "text.h"

/* TEXT need not have a NUL. It has one afterwards, and may have been cut short. */
static void escape(char *text, size_t capacity)
{
	char escaped[TEXT_MESSAGE_BYTES] = "";

	text_append_escaped(escaped, MIN(capacity, sizeof(escaped)), text, strnlen(text, capacity));
	memcpy(text, escaped, strlen(escaped) + 1);
}

static bool normalize(char *name, size_t capacity)
{
	return memchr(name, '\0', capacity) && name_normalize(name);
}

/* A guest may look up any bytes at all, so an invalid name is not the stack's fault. */
static bool check_lookup(struct stack_event *event)
{
	struct stack_lookup given = event->lookup;

	if (!normalize(event->lookup.name, sizeof(given.name))) {
		escape(given.name, sizeof(given.name));
		*event = (struct stack_event){ STACK_BAD_LOOKUP, .lookup = given };
	}
	return given.request_id < GATEWAY_MAX_LOOKUPS;
}

static bool check_stack_event(struct stack_event *event)
{
	switch (event->kind) {
	case STACK_LOOKUP:
		return check_lookup(event);
	case STACK_CONNECT:
		return event->connect.port && (event->connect.protocol == IPPROTO_TCP ||
					       event->connect.protocol == IPPROTO_UDP);
	case STACK_DROPPED:
		return event->dropped.reason < DROP_KIND_COUNT;
	default:
		return event->kind == STACK_FINISHED;
	}
}

enum jail_event gateway_read_stack(struct jail *stack, struct stack_event *event, struct error *err)
{
	enum jail_event result = jail_receive(stack, event, err);

	return result != JAIL_MESSAGE || check_stack_event(event) ? result
								  : jail_reject(stack, err);
}

enum jail_event gateway_read_proxy(struct jail *proxy, struct proxy_event *event, struct error *err)
{
	enum jail_event result = jail_receive(proxy, event, err);
	struct proxy_withheld *withheld = &event->withheld;

	if (result != JAIL_MESSAGE)
		return result;
	if (event->kind == PROXY_ENDED && event->ended.how <= END_FAILED)
		escape(event->ended.reason, sizeof(event->ended.reason));
	else if (event->kind != PROXY_WITHHELD || withheld->sign >= SIGN_COUNT)
		return jail_reject(proxy, err);
	else if (withheld->sign < SIGN_HOST_OF_CONNECT)
		escape(withheld->name, sizeof(withheld->name));
	else if (!normalize(withheld->name, sizeof(withheld->name)))
		return JAIL_NOTHING; /* The guest chose that name, and no secret is for it. */
	return JAIL_MESSAGE;
}

int gateway_read_resolver(int socket, struct resolver_answer *answer)
{
	ssize_t size = message_receive(socket, answer, sizeof(*answer), NULL, 0);
	const struct resolution *found = &answer->found;

	if (size < 0 && errno == EAGAIN)
		return 0;
	if (size != sizeof(*answer) || found->count > ARRAY_LEN(found->addresses) ||
	    (found->code != ns_r_noerror && found->code != ns_r_servfail &&
	     found->code != ns_r_nxdomain))
		return -1;
	/* The name of an upstream proxy may be an address, so it is not normalized. */
	escape(answer->name, sizeof(answer->name));
	return 1;
}
