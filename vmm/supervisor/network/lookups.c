#include <arpa/nameser.h>

#include "network.h"
#include "wire.h"

static void answer(struct network *network, uint32_t ticket, uint32_t code, uint32_t address)
{
	half_send(&network->stack,
		  (struct gateway_message){ .kind = GATEWAY_FOUND,
					    .ticket = ticket,
					    .result = code,
					    .address = address },
		  -1, -1);
}

/* A proxy may know a name that the host's own resolver does not. */
static bool is_for_proxy(const struct network *network, const char *name)
{
	struct destination web = { .name = name, .protocol = IPPROTO_TCP, .port = 80 },
			   secure = web;

	secure.port = 443;
	return proxies_route(&network->terms->proxies, &web) ||
	       proxies_route(&network->terms->proxies, &secure);
}

/* False if it must wait. The resolver is asked so that a name which does not exist says so. */
static bool try_answer(struct network *network, const struct lookup *lookup)
{
	const struct name *name = names_enter(&network->names, lookup->name);
	const struct resolution *found =
		name->peer[0] || is_for_proxy(network, name->text)
			? &(struct resolution){ .code = ns_r_noerror }
			: names_resolve(&network->names, name->text, false);

	if (found)
		answer(network, lookup->ticket, found->code, name->address);
	return found;
}

static int record(struct network *network, const struct gateway_message *question, const char *name,
		  bool is_allowed, const char *rule)
{
	json_t *details = json_pack("{so si ss so*}", "name", json_text(name), "type",
				    question->port, "verdict", is_allowed ? "allowed" : "refused",
				    "rule", rule ? json_text(rule) : NULL);

	if (journal_admit(&network->journal, is_allowed))
		return journal_log(&network->journal, EVENT_LOOKUP, details, NULL);
	journal_count(&network->journal, EVENT_LOOKUP, details);
	return 0;
}

static void refuse(struct network *network, const struct gateway_message *question,
		   const char *name, const struct rule *rule)
{
	record(network, question, name, false, rule ? rule->text : NULL);
	answer(network, question->ticket, ns_r_nxdomain, 0);
	if (rule)
		journal_hint(&network->journal, "refused %s: it is denied by %s", name, rule->text);
	else if (question->port == ns_t_a)
		journal_hint(
			&network->journal,
			"refused %s: no rule allows it; add --allow %s (and :PORT, unless that is "
			"80 or 443)",
			name, name);
}

static void grant(struct network *network, const struct gateway_message *question,
		  const struct lookup *lookup, const char *rule, const char peer[HOME_NAME_MAX + 1])
{
	memcpy(names_enter(&network->names, lookup->name)->peer, peer, HOME_NAME_MAX + 1);
	if (record(network, question, lookup->name, true, rule) < 0 ||
	    network->lookup_count == ARRAY_LEN(network->lookups))
		answer(network, question->ticket, ns_r_servfail, 0);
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
	struct verdict verdict = policy_judge_name(&network->terms->policy, lookup.name);
	if (strcmp(lookup.name, NAME_OF_HOST) == 0) {
		record(network, question, lookup.name, true, NULL);
		answer(network, question->ticket, ns_r_noerror, WIRE_GATEWAY_ADDRESS);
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
