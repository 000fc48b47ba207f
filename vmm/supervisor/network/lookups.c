#include "lookups.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <byteswap.h>

#include "fd.h"
#include "json_text.h"
#include "peers.h"
#include "wire.h"

static void answer(struct lookups *lookups, const struct stack_lookup *lookup, uint32_t code,
		   uint32_t address)
{
	const struct stack_command command = { STACK_ANSWER, lookup->request_id,
					       .answer = { address, (uint16_t)code, "" } };

	gateway_send_to_stack(lookups->gateway, command, NULL);
}

/* The limit on flows does not cover these, so a stack that has stopped reading gets no more. */
static void make_socket_pair(const struct lookups *lookups, int type, int ends[2])
{
	if (lookups->gateway->stack.queued >= GATEWAY_MAX_LOOKUPS ||
	    socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		ends[0] = ends[1] = -1;
}

void lookups_connect(struct lookups *lookups, uint32_t request_id)
{
	int ends[2];

	make_socket_pair(lookups, SOCK_STREAM, ends);
	gateway_send_to_stack(lookups->gateway,
			      (struct stack_command){ STACK_GRANT_DNS, .request_id = request_id },
			      ends);
}

bool lookups_is_made_up(const struct network_config *config, uint32_t address)
{
	struct address real = address_from_ipv4(address);

	return names_is_private_address(address) ||
	       (names_is_public_alias(address) && !policy_names_address(&config->policy, &real));
}

/*
 * A name gets the public alias only if its real addresses are public. A program that refuses
 * private addresses then refuses the same names as it would on the host.
 */
static uint32_t choose_address(const struct network_config *config, const struct name *name)
{
	uint32_t alias = names_public_alias(name);
	bool is_public = !name->peer[0] && lookups_is_made_up(config, alias);

	for (size_t i = 0; i < name->found.count; i++)
		is_public &= !address_classify(&name->found.addresses[i]).name;
	return is_public ? alias : name->address;
}

/*
 * Whether a guest gets the real records. Those of SVCB and HTTPS are left out, since they hold
 * addresses and the keys that encrypt a server name. So are apt's SRV records, which would send it
 * to one name with the Host of another.
 */
static bool is_passed_on(const struct stack_lookup *lookup)
{
	static const uint16_t types[] = { ns_t_ns,     ns_t_cname, ns_t_soa,   ns_t_ptr, ns_t_mx,
					  ns_t_txt,    ns_t_srv,   ns_t_naptr, ns_t_ds,	 ns_t_sshfp,
					  ns_t_dnskey, ns_t_tlsa,  ns_t_uri,   ns_t_caa };

	FOR_EACH (passed, types)
		if (lookup->type == *passed)
			return !text_after(lookup->name, "_http._tcp.") &&
			       !text_after(lookup->name, "_https._tcp.");
	return false;
}

/* If the resolver cannot be asked, the stack finds its socket closed, and reports a failure. */
static void pass_on(struct lookups *lookups, const struct stack_lookup *lookup)
{
	int ends[2];

	make_socket_pair(lookups, SOCK_SEQPACKET, ends);
	if (ends[1] >= 0)
		names_query(lookups->names, lookup->name, lookup->type, ends[1]);
	fd_close(&ends[1]);
	gateway_send_to_stack(
		lookups->gateway,
		(struct stack_command){ STACK_AWAIT_RESOLVER, .request_id = lookup->request_id },
		ends);
}

/* For a name under in-addr.arpa, the name that its made-up address stands for, or else NULL. */
static const char *find_in_reverse(struct lookups *lookups, struct stack_lookup lookup)
{
	struct in_addr reversed;

	if (!text_cut_suffix(lookup.name, ".in-addr.arpa") ||
	    inet_pton(AF_INET, lookup.name, &reversed) != 1)
		return NULL;
	uint32_t address = bswap_32(ntohl(reversed.s_addr));
	const struct name *name = lookups_is_made_up(lookups->config, address)
					  ? names_at(lookups->names, address)
					  : NULL;
	return name ? name->text : address == WIRE_GATEWAY_ADDRESS ? NAME_OF_HOST : NULL;
}

/* An upstream proxy may know a name that the host's own resolver does not. */
static bool is_for_upstream(const struct network_config *config, const char *name)
{
	struct destination web = { .name = name, .protocol = IPPROTO_TCP, .port = 80 },
			   secure = web;

	secure.port = 443;
	return upstream_route(&config->upstreams, &web) ||
	       upstream_route(&config->upstreams, &secure);
}

/* Returns false if it must wait. The name is resolved so that a missing one gets NXDOMAIN. */
static bool try_answer(struct lookups *lookups, const struct stack_lookup *lookup)
{
	const struct name *name = names_enter(lookups->names, lookup->name);

	if (name->peer[0] || is_for_upstream(lookups->config, name->text)) {
		answer(lookups, lookup, ns_r_noerror, choose_address(lookups->config, name));
		return true;
	}
	const struct resolution *found = names_resolve(lookups->names, name->text, false);
	if (found)
		answer(lookups, lookup, found->code,
		       found->count ? choose_address(lookups->config, name) : 0);
	return found;
}

static int log_lookup(struct lookups *lookups, const struct stack_lookup *lookup, bool is_allowed,
		      const char *rule)
{
	json_t *details = json_pack("{so si ss so*}", "name", json_text(lookup->name), "type",
				    lookup->type, "verdict", is_allowed ? "allowed" : "refused",
				    "rule", rule ? json_text(rule) : NULL);

	if (rate_limiter_admit(lookups->limiter, is_allowed))
		return rate_limiter_log(lookups->limiter, EVENT_LOOKUP, details, NULL);
	rate_limiter_count(lookups->limiter, EVENT_LOOKUP, details);
	return 0;
}

void lookups_refuse(struct lookups *lookups, const struct stack_lookup *lookup, const char *rule)
{
	log_lookup(lookups, lookup, false, rule);
	answer(lookups, lookup, ns_r_nxdomain, 0);
}

static void give_hint(struct advice *advice, const struct stack_lookup *lookup,
		      const struct rule *denial)
{
	const struct error remedy = advice_to_allow(advice, lookup->name);

	if (denial)
		hints_add(&advice->failures, "refused %s: it is denied by %s", lookup->name,
			  denial->text);
	else if (lookup->type == ns_t_a || (lookup->type != ns_t_ptr && is_passed_on(lookup)))
		hints_add(&advice->failures, "refused %s: no rule allows it%s%s", lookup->name,
			  remedy.text[0] ? " (a rule with no :PORT opens 80 and 443)" : "",
			  remedy.text);
}

static void grant(struct lookups *lookups, const struct stack_lookup *lookup, const char *rule,
		  const char peer[HOME_NAME_MAX + 1])
{
	memcpy(names_enter(lookups->names, lookup->name)->peer, peer, HOME_NAME_MAX + 1);
	if (log_lookup(lookups, lookup, true, rule) < 0 ||
	    lookups->count == ARRAY_LEN(lookups->items))
		answer(lookups, lookup, ns_r_servfail, 0);
	else if (!peer[0] && is_passed_on(lookup))
		pass_on(lookups, lookup);
	else if (!try_answer(lookups, lookup))
		lookups->items[lookups->count++] = *lookup;
}

void lookups_begin(struct lookups *lookups, const struct stack_lookup *lookup)
{
	struct verdict verdict = policy_judge_name(&lookups->config->policy, lookup->name);
	const char *owner = find_in_reverse(lookups, *lookup);
	char peer[HOME_NAME_MAX + 1] = "";

	if (owner || strcmp(lookup->name, NAME_OF_HOST) == 0) {
		struct stack_command found = { STACK_ANSWER, lookup->request_id,
					       .answer.address = owner ? 0 : WIRE_GATEWAY_ADDRESS };

		text_append(found.answer.name, sizeof(found.answer.name), "%s", owner ?: "");
		log_lookup(lookups, lookup, true, NULL);
		gateway_send_to_stack(lookups->gateway, found, NULL);
	} else if (peers_find(lookups->options, lookup->name, peer)) {
		grant(lookups, lookup, PEERS_RULE, peer);
	} else if (verdict.kind == VERDICT_ALLOWED) {
		grant(lookups, lookup, verdict.rule->text, peer);
	} else {
		lookups_refuse(lookups, lookup, verdict.rule ? verdict.rule->text : NULL);
		give_hint(lookups->advice, lookup, verdict.rule);
	}
}

void lookups_resume(struct lookups *lookups)
{
	for (size_t i = lookups->count; i--;)
		if (try_answer(lookups, &lookups->items[i]))
			lookups->items[i] = lookups->items[--lookups->count];
}
