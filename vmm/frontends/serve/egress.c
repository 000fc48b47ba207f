/*
 * Translates E2B's network rules into ours. Theirs have no ports, so the operator's ceiling
 * supplies those. The supervisor enforces the ceiling on each flow; this file refuses only rules
 * that could never match.
 */
#include "reply.h"
#include "sandbox.h"

#define EVERYWHERE "0.0.0.0/0"
#define MAX_ASKED_BYTES 4000 /* it must fit a label */

void egress_free(struct egress *egress)
{
	texts_free(&egress->allow);
	texts_free(&egress->deny);
}

static int parse_host(const char *text, struct rule *rule, struct error *err)
{
	if (rule_parse(text, rule, err) == 0)
		return 0;
	err->code = HTTP_STATUS_BAD_REQUEST;
	return fail_within(err, "the host '%.80s' ", text);
}

static bool may_overlap(const struct rule *asked, const struct rule *above)
{
	if (asked->kind == RULE_PUBLIC)
		return true;
	if (asked->kind == RULE_RANGE)
		return above->kind == RULE_PUBLIC
			       ? !address_classify(&asked->range.base).name
			       : above->kind == RULE_RANGE &&
					 (range_contains(&above->range, &asked->range.base) ||
					  range_contains(&asked->range, &above->range.base));
	return above->kind == RULE_PUBLIC || rule_matches_name(above, asked->name) ||
	       (asked->kind == RULE_SUFFIX && rule_is_for_names(above) &&
		(rule_matches_name(asked, above->name) ||
		 (above->kind == RULE_SUFFIX && strcmp(asked->name, above->name) == 0)));
}

static int allow(const struct server *server, const char *host, struct texts *rules,
		 struct error *err)
{
	const struct rules *ceiling = &server->ceiling.allow;
	bool is_possible = false;
	struct rule rule;

	if (strcmp(host, EVERYWHERE) == 0)
		return texts_add_all(rules, server->config.ceiling, err);
	if (parse_host(host, &rule, err) < 0)
		return -1;
	for (size_t i = 0; i < ceiling->count; i++)
		is_possible |= may_overlap(&rule, &ceiling->items[i]);
	if (!is_possible)
		return fail_as(
			err, HTTP_STATUS_FORBIDDEN,
			"the server lets no sandbox reach %s; its operator can, with --allow",
			host);
	if (rule.span_count || rule.protocol)
		return texts_add(rules, err, "%s", host);
	bool brackets = strchr(host, ':') && host[0] != '[';
	return texts_add(rules, err, brackets ? "[%s]:*" : "%s:*", host)
		       ?: texts_add(rules, err, brackets ? "[%s]:*/udp" : "%s:*/udp", host);
}

static int refuse_unsupported(const json_t *network, struct error *err)
{
	static const char *const names[] = { "rules", "egressProxy", "dnsServers",
					     "maskRequestHost", "httpsPorts" };

	FOR_EACH (name, names)
		if (member_find(network, *name))
			return fail_as(
				err, HTTP_STATUS_NOT_IMPLEMENTED,
				"vmm serve has no network.%s; its docs/serve.md says what it has",
				*name);
	return 0;
}

static int remember(const json_t *network, bool allows_internet, struct texts *labels,
		    struct error *err)
{
	json_auto_t *asked =
		json_pack("{sO* sO* sb}", "allowOut", member_find(network, "allowOut"), "denyOut",
			  member_find(network, "denyOut"), "allowInternetAccess", allows_internet);
	AUTO_FREE char *text = json_dumps(asked, JSON_COMPACT);

	if (!text)
		return fail(err, "out of memory");
	return strlen(text) > MAX_ASKED_BYTES
		       ? fail_as(err, HTTP_STATUS_PAYLOAD_TOO_LARGE,
				 "allowOut and denyOut are too long; the limit is %d bytes",
				 MAX_ASKED_BYTES)
		       : texts_add(labels, err, SANDBOX_NETWORK "=%s", text);
}

int egress_apply(const struct server *server, const json_t *network, bool allows_internet,
		 struct egress *egress, struct texts *labels, struct vmm_config *config,
		 struct error *err)
{
	AUTO_FREE_TEXTS struct texts allowed = { 0 }, denied = { 0 };
	struct rule rule;

	if (refuse_unsupported(network, err) < 0 ||
	    remember(network, allows_internet, labels, err) < 0 ||
	    member_texts(network, "allowOut", &allowed, err) < 0 ||
	    member_texts(network, "denyOut", &denied, err) < 0 ||
	    texts_add(&egress->deny, err, POLICY_NONE) < 0)
		return -1;
	FOR_EACH_TEXT (host, denied.items) {
		if (strcmp(*host, EVERYWHERE) == 0)
			allows_internet = false;
		else if (strcmp(*host, POLICY_NONE) != 0 &&
			 (parse_host(*host, &rule, err) < 0 ||
			  texts_add(&egress->deny, err, "%s", *host) < 0))
			return -1;
	}
	if (!allowed.count && allows_internet && allow(server, EVERYWHERE, &egress->allow, err) < 0)
		return -1;
	FOR_EACH_TEXT (host, allowed.items)
		if (allow(server, *host, &egress->allow, err) < 0)
			return -1;
	if (!egress->allow.count && texts_add(&egress->allow, err, POLICY_NONE) < 0)
		return -1;
	/* The operator's rules come last, so that no "none" from a client can clear them. */
	if (texts_add_all(&egress->deny, server->config.deny, err) < 0)
		return -1;
	config->ceiling = server->config.ceiling;
	config->allow = config->ceiling ? egress->allow.items : NULL;
	config->deny = config->ceiling ? egress->deny.items : NULL;
	return 0;
}

int egress_update(struct call *call, struct error *err)
{
	__attribute__((cleanup(egress_free))) struct egress egress = { 0 };
	struct vmm_config changes = { .size = sizeof(changes) };
	AUTO_FREE_TEXTS struct texts labels = { 0 };
	bool allows_internet = true;

	if (sandbox_check_is_ours(&call->sandbox, "change its network, with vmm update", err) < 0 ||
	    member_flag(call->body, "allow_internet_access", &allows_internet, err) < 0 ||
	    egress_apply(call->server, call->body, allows_internet, &egress, &labels, &changes,
			 err) < 0)
		return -1;
	changes.labels = labels.items;
	return LIBVMM(err, vmm_update, call->sandbox.handle, &changes) ?: reply_nothing(call, err);
}
