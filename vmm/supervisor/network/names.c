#include "names.h"

#include <arpa/nameser.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "clock.h"
#include "fd.h"
#include "gateway_events.h"
#include "message.h"
#include "program.h"
#include "wire.h"

/* Each entry of the table cycles through several addresses, so that a stale one is noticed. */
#define ADDRESS_COUNT (UINT64_C(15) * NAMES_MAX)
#define FIRST_PUBLIC_ALIAS 0x2c800001U

#define FRESH_MS 30000
#define FAILURE_FRESH_MS 1000
#define TIMEOUT_MS 10000
#define OPTIONAL_TIMEOUT_MS 2000

void names_init(struct names *names)
{
	names->resolver = HELPER_NONE;
	names->wake_ns = CLOCK_NEVER;
}

static int compare(const void *one, const void *other)
{
	return strcmp(one, other);
}

static struct name *find(struct names *names, const char *text)
{
	char **node = tfind(text, &names->by_text, compare);

	return node ? CONTAINER_OF(*node, struct name, text) : NULL;
}

struct name *names_enter(struct names *names, const char *text)
{
	struct name *name = find(names, text);

	if (name)
		return name;
	/* Programs such as nginx look a name up once, and keep its address while they run. */
	for (; (name = &names->items[names->count % NAMES_MAX])->is_in_use; names->count++)
		name->is_in_use = false;
	if (names->count >= NAMES_MAX)
		tdelete(name->text, &names->by_text, compare);
	*name = (struct name){ .address = names_address_for(names->count++),
			       .found.code = ns_r_servfail };
	snprintf(name->text, sizeof(name->text), "%s", text);
	tsearch(name->text, &names->by_text, compare);
	return name;
}

uint32_t names_address_for(uint64_t number)
{
	return WIRE_FIRST_NAMED_ADDRESS + (uint32_t)(number % ADDRESS_COUNT);
}

uint32_t names_public_alias(const struct name *name)
{
	return name->address - WIRE_FIRST_NAMED_ADDRESS + FIRST_PUBLIC_ALIAS;
}

bool names_is_private_address(uint32_t address)
{
	return address - WIRE_FIRST_NAMED_ADDRESS < ADDRESS_COUNT;
}

bool names_is_public_alias(uint32_t address)
{
	return address - FIRST_PUBLIC_ALIAS < ADDRESS_COUNT;
}

struct name *names_at(struct names *names, uint32_t address)
{
	if (names_is_public_alias(address))
		address += WIRE_FIRST_NAMED_ADDRESS - FIRST_PUBLIC_ALIAS;
	struct name *name = &names->items[(address - WIRE_FIRST_NAMED_ADDRESS) % NAMES_MAX];
	return names_is_private_address(address) && name->address == address ? name : NULL;
}

bool names_query(struct names *names, const char *text, uint16_t type, int socket)
{
	struct resolver_question question = { .type = type };
	struct helper *resolver = &names->resolver;
	char program[PATH_MAX];
	struct error ignored;

	if (resolver->socket < 0 &&
	    (program_find(RESOLVER, program, &ignored) < 0 ||
	     helper_start(resolver, program, REQUEST(resolver_request), &ignored) < 0 ||
	     fd_set_nonblocking(resolver->socket) < 0))
		helper_close(resolver);
	snprintf(question.name, sizeof(question.name), "%s", text);
	return message_send(resolver->socket, &question, sizeof(question), &socket, 1) == 0;
}

const struct resolution *names_resolve(struct names *names, const char *text, bool is_optional)
{
	struct name *name = names_enter(names, text);
	uint64_t now_ns = clock_now_ns();
	uint64_t fresh_ms = name->found.count || is_optional ? FRESH_MS : FAILURE_FRESH_MS;

	if (!name->asked_ns && name->answered_ns &&
	    now_ns < name->answered_ns + fresh_ms * NS_PER_MS)
		return &name->found;
	if (!name->asked_ns && names_query(names, name->text, 0, -1))
		name->asked_ns = now_ns;
	uint64_t limit_ns =
		name->asked_ns + (is_optional ? OPTIONAL_TIMEOUT_MS : TIMEOUT_MS) * NS_PER_MS;
	if (!name->asked_ns || now_ns >= limit_ns)
		return &name->found;
	names->wake_ns = MIN(names->wake_ns, limit_ns);
	return NULL;
}

void names_prefer(struct names *names, const char *text, const struct address *address)
{
	struct name *name = find(names, text);

	for (size_t i = 1; name && i < name->found.count; i++) {
		if (!address_equals(&name->found.addresses[i], address))
			continue;
		name->found.addresses[i] = name->found.addresses[0];
		name->found.addresses[0] = *address;
	}
}

void names_watch(struct names *names, struct pollset *set)
{
	pollset_add(set, names->resolver.socket, POLLIN, &names->has_answer);
	pollset_add_deadline(set, names->wake_ns);
}

/* After a failure, the previous answer is kept. */
static void store_answer(struct name *name, const struct resolution *found)
{
	if (found && found->code != ns_r_servfail)
		name->found = *found;
	name->asked_ns = 0;
	name->answered_ns = clock_now_ns();
}

bool names_pump(struct names *names)
{
	struct resolver_answer answer;
	struct name *name;

	if (!names->has_answer &&
	    (names->wake_ns == CLOCK_NEVER || clock_now_ns() < names->wake_ns))
		return false;
	names->wake_ns = CLOCK_NEVER;
	while (names->has_answer) {
		int result = gateway_read_resolver(names->resolver.socket, &answer);

		names->has_answer = result > 0;
		if (result > 0 && (name = find(names, answer.name)))
			store_answer(name, &answer.found);
		if (result < 0)
			names_close(names);
	}
	return true;
}

void names_close(struct names *names)
{
	if (names->resolver.pidfd >= 0)
		pidfd_send_signal(names->resolver.pidfd, SIGKILL, NULL, 0);
	helper_close(&names->resolver);
	for (size_t i = 0; i < MIN(names->count, NAMES_MAX); i++)
		if (names->items[i].asked_ns)
			store_answer(&names->items[i], NULL);
}
