#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <byteswap.h>

#include "fd.h"
#include "network.h"
#include "wire.h"

static void answer(struct network *network, uint32_t ticket, uint32_t code, uint32_t address)
{
	gateway_send(&network->stack,
		     (struct gateway_message){ .kind = GATEWAY_FOUND,
					       .ticket = ticket,
					       .result = code,
					       .address = address },
		     -1, -1);
}

/* No flow counts these, so a stack that has stopped reading gets no more of them. */
static void make_socket_pair(const struct network *network, int type, int ends[2])
{
	if (network->stack.queued >= GATEWAY_MAX_LOOKUPS ||
	    socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		ends[0] = ends[1] = -1;
}

void lookups_connect(struct network *network, uint32_t ticket)
{
	int ends[2];

	make_socket_pair(network, SOCK_STREAM, ends);
	gateway_send(&network->stack,
		     (struct gateway_message){ .kind = GATEWAY_CONNECTED, .ticket = ticket },
		     ends[0], ends[1]);
}

bool lookups_is_made_up(const struct network *network, uint32_t address)
{
	struct address real = address_from_ipv4(address);

	return names_is_private_address(address) ||
	       (names_is_public_alias(address) &&
		!policy_names_address(&network->config->policy, &real));
}

/* A program that refuses private addresses then refuses just what it would on the host. */
static uint32_t choose_address(const struct network *network, const struct name *name)
{
	uint32_t alias = names_public_alias(name);
	bool is_public = !name->peer[0] && lookups_is_made_up(network, alias);

	for (size_t i = 0; i < name->found.count; i++)
		is_public &= !address_classify(&name->found.addresses[i]).name;
	return is_public ? alias : name->address;
}

/*
 * Whether a guest gets the real records. Those of SVCB and HTTPS are left out, since they hold
 * addresses and the keys that encrypt a server name. So are apt's SRV records, which would send it
 * to one name with the Host of another.
 */
static bool is_passed_on(const char *name, uint16_t type)
{
	static const uint16_t types[] = { ns_t_ns,     ns_t_cname, ns_t_soa,   ns_t_ptr, ns_t_mx,
					  ns_t_txt,    ns_t_srv,   ns_t_naptr, ns_t_ds,	 ns_t_sshfp,
					  ns_t_dnskey, ns_t_tlsa,  ns_t_uri,   ns_t_caa };

	FOR_EACH (passed, types)
		if (type == *passed)
			return !text_after(name, "_http._tcp.") &&
			       !text_after(name, "_https._tcp.");
	return false;
}

/* If the resolver cannot be asked, the stack finds its socket closed, and reports a failure. */
static void pass_on(struct network *network, const struct lookup *lookup, uint16_t type)
{
	int ends[2];

	make_socket_pair(network, SOCK_SEQPACKET, ends);
	if (ends[1] >= 0)
		names_query(&network->names, lookup->name, type, ends[1]);
	fd_close(&ends[1]);
	gateway_send(&network->stack,
		     (struct gateway_message){ .kind = GATEWAY_FOUND,
					       .ticket = lookup->ticket,
					       .result = ns_r_servfail },
		     ends[0], -1);
}

/* For a name under in-addr.arpa, the name that its made-up address stands for, or else NULL. */
static const char *find_in_reverse(struct network *network, struct lookup lookup)
{
	struct in_addr reversed;

	if (!text_cut_suffix(lookup.name, ".in-addr.arpa") ||
	    inet_pton(AF_INET, lookup.name, &reversed) != 1)
		return NULL;
	uint32_t address = bswap_32(ntohl(reversed.s_addr));
	const struct name *name =
		lookups_is_made_up(network, address) ? names_at(&network->names, address) : NULL;
	return name ? name->text : address == WIRE_GATEWAY_ADDRESS ? NAME_OF_HOST : NULL;
}

/* A proxy may know a name that the host's own resolver does not. */
static bool is_for_proxy(const struct network *network, const char *name)
{
	struct destination web = { .name = name, .protocol = IPPROTO_TCP, .port = 80 },
			   secure = web;

	secure.port = 443;
	return upstream_route(&network->config->upstreams, &web) ||
	       upstream_route(&network->config->upstreams, &secure);
}

/* False if it must wait. The resolver is asked so that a name which does not exist says so. */
static bool try_answer(struct network *network, const struct lookup *lookup)
{
	const struct name *name = names_enter(&network->names, lookup->name);

	if (name->peer[0] || is_for_proxy(network, name->text)) {
		answer(network, lookup->ticket, ns_r_noerror, choose_address(network, name));
		return true;
	}
	const struct resolution *found = names_resolve(&network->names, name->text, false);
	if (found)
		answer(network, lookup->ticket, found->code,
		       found->count ? choose_address(network, name) : 0);
	return found;
}

static int record(struct network *network, const struct gateway_message *question, const char *name,
		  bool is_allowed, const char *rule)
{
	json_t *details = json_pack("{so si ss so*}", "name", json_text(name), "type",
				    question->port, "verdict", is_allowed ? "allowed" : "refused",
				    "rule", rule ? json_text(rule) : NULL);

	if (rate_limiter_admit(&network->limiter, is_allowed))
		return rate_limiter_log(&network->limiter, EVENT_LOOKUP, details, NULL);
	rate_limiter_count(&network->limiter, EVENT_LOOKUP, details);
	return 0;
}

static void refuse(struct network *network, const struct gateway_message *question,
		   const char *name, const struct rule *rule)
{
	const struct error advice = advice_to_allow(network, name);

	record(network, question, name, false, rule ? rule->text : NULL);
	answer(network, question->ticket, ns_r_nxdomain, 0);
	if (rule)
		hints_add(&network->failures, "refused %s: it is denied by %s", name, rule->text);
	else if (question->port == ns_t_a ||
		 (question->port != ns_t_ptr && is_passed_on(name, question->port)))
		hints_add(&network->failures, "refused %s: no rule allows it%s%s", name,
			  advice.text[0] ? " (a rule with no :PORT opens 80 and 443)" : "",
			  advice.text);
}

static void grant(struct network *network, const struct gateway_message *question,
		  const struct lookup *lookup, const char *rule, const char peer[HOME_NAME_MAX + 1])
{
	memcpy(names_enter(&network->names, lookup->name)->peer, peer, HOME_NAME_MAX + 1);
	if (record(network, question, lookup->name, true, rule) < 0 ||
	    network->lookup_count == ARRAY_LEN(network->lookups))
		answer(network, question->ticket, ns_r_servfail, 0);
	else if (!peer[0] && is_passed_on(lookup->name, question->port))
		pass_on(network, lookup, question->port);
	else if (!try_answer(network, lookup))
		network->lookups[network->lookup_count++] = *lookup;
}

void lookups_begin(struct network *network, const struct gateway_message *question)
{
	struct lookup lookup = { .ticket = question->ticket };
	char peer[HOME_NAME_MAX + 1] = "";

	if (!text_append(lookup.name, sizeof(lookup.name), "%s", question->text) ||
	    !name_normalize(lookup.name)) {
		record(network, question, question->text, false, NULL);
		answer(network, question->ticket, ns_r_nxdomain, 0);
		return;
	}
	struct verdict verdict = policy_judge_name(&network->config->policy, lookup.name);
	const char *owner = find_in_reverse(network, lookup);
	if (owner || strcmp(lookup.name, NAME_OF_HOST) == 0) {
		struct gateway_message found = { .kind = GATEWAY_FOUND,
						 .ticket = question->ticket,
						 .address = owner ? 0 : WIRE_GATEWAY_ADDRESS };

		text_append(found.text, sizeof(found.text), "%s", owner ?: "");
		record(network, question, lookup.name, true, NULL);
		gateway_send(&network->stack, found, -1, -1);
	} else if (peers_find(network, lookup.name, peer)) {
		grant(network, question, &lookup, NETWORK_PEER_RULE, peer);
	} else if (verdict.kind == VERDICT_ALLOWED) {
		grant(network, question, &lookup, verdict.rule->text, peer);
	} else {
		refuse(network, question, lookup.name, verdict.rule);
	}
}

void lookups_resume(struct network *network)
{
	for (size_t i = network->lookup_count; i--;)
		if (try_answer(network, &network->lookups[i]))
			network->lookups[i] = network->lookups[--network->lookup_count];
}
