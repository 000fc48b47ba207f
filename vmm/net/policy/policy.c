#include "policy.h"

#include <string.h>

#define FOR_EACH_RULE(item, rules) \
	for (struct rule * (item) = (rules).items; (item) < (rules).items + (rules).count; (item)++)

static int parse_rules(const char *option, const char *const *texts, struct rules *rules,
		       struct error *err)
{
	size_t count = 0;

	FOR_EACH_TEXT (text, texts)
		count++;
	if (count > POLICY_MAX_RULES)
		return fail(err, "%s has too many rules; the limit is %d", option,
			    POLICY_MAX_RULES);
	rules->items = calloc(count + 1, sizeof(*rules->items));
	if (!rules->items)
		return fail(err, "out of memory");
	FOR_EACH_TEXT (text, texts)
		if (strcmp(*text, POLICY_NONE) != 0 &&
		    rule_parse(*text, &rules->items[rules->count++], err) < 0)
			return fail_within(err, "%s '%.*s' ", option, RULE_TEXT_BYTES, *text);
	return 0;
}

/* A rule with no ports allows only TCP to 80 and 443, but denies every port and protocol. */
static int parse_allowed(const char *const *texts, struct rules *rules, struct error *err)
{
	if (parse_rules("`--allow`", texts, rules, err) < 0)
		return -1;
	FOR_EACH_RULE (rule, *rules) {
		rule->protocol = rule->protocol ?: IPPROTO_TCP;
		if (rule->span_count)
			continue;
		if (rule->protocol == IPPROTO_UDP)
			return fail(err, "`--allow` '%s' needs a port, as in :123/udp", rule->text);
		rule->spans[rule->span_count++] = (struct span){ 80, 80 };
		rule->spans[rule->span_count++] = (struct span){ 443, 443 };
	}
	return 0;
}

int policy_parse(const char *const *allow, const char *const *deny, struct policy *policy,
		 struct error *err)
{
	*policy = (struct policy){ 0 };
	return parse_allowed(allow, &policy->allow, err) < 0
		       ? -1
		       : parse_rules("`--deny`", deny, &policy->deny, err);
}

int policy_parse_ceiling(const char *const *ceiling, struct policy *policy, struct error *err)
{
	return ceiling ? parse_allowed(ceiling, &policy->ceiling, err) : 0;
}

void policy_free(struct policy *policy)
{
	free(policy->allow.items);
	free(policy->deny.items);
	free(policy->ceiling.items);
	*policy = (struct policy){ 0 };
}

/* An upstream proxy would resolve any other name to a host in its own private network. */
static bool is_public_name(const char *name)
{
	static const char *const endings[] = { ".arpa", ".internal", ".local", ".localdomain",
					       ".localhost" };
	const char *last = strrchr(name, '.');

	FOR_EACH (ending, endings)
		if (last && strcmp(last, *ending) == 0)
			return false;
	return last;
}

static bool is_for(const struct rule *rule, const char *name)
{
	return rule->kind == RULE_PUBLIC ? is_public_name(name) : rule_matches_name(rule, name);
}

/* Returns a deny rule that cancels all that RULE allows for NAME, or NULL. */
static const struct rule *find_shadow(const struct policy *policy, const struct rule *rule,
				      const char *name)
{
	FOR_EACH_RULE (denial, policy->deny)
		if ((denial->kind == RULE_PUBLIC ? rule->kind == RULE_PUBLIC
						 : rule_matches_name(denial, name)) &&
		    rule_covers_all(denial, rule))
			return denial;
	return NULL;
}

static struct verdict judge_name(const struct policy *policy, const struct destination *to)
{
	const char *name = to->name;
	const struct rule *denial = policy_deny_name(policy, name, IPPROTO_TCP, 443), *shadow;

	FOR_EACH_RULE (rule, policy->allow) {
		if (!is_for(rule, name))
			continue;
		if (!(shadow = find_shadow(policy, rule, name)))
			return (struct verdict){ VERDICT_ALLOWED, rule, NULL };
		denial = shadow;
	}
	return (struct verdict){ denial ? VERDICT_DENIED : VERDICT_UNLISTED, denial, NULL };
}

static struct verdict judge_unresolved(const struct policy *policy, const struct destination *to)
{
	const struct rule *denial = policy_deny_name(policy, to->name, to->protocol, to->port);

	if (denial)
		return (struct verdict){ VERDICT_DENIED, denial, NULL };
	FOR_EACH_RULE (rule, policy->allow)
		if (rule_covers(rule, to->protocol, to->port) &&
		    (rule->kind == RULE_RANGE || is_for(rule, to->name)))
			return judge_name(policy, to);
	return (struct verdict){ VERDICT_UNLISTED, NULL, NULL };
}

const struct rule *policy_deny_name(const struct policy *policy, const char *name, int protocol,
				    uint16_t port)
{
	FOR_EACH_RULE (rule, policy->deny)
		if (rule_covers(rule, protocol, port) &&
		    (name ? rule_matches_name(rule, name) : rule_is_for_names(rule)))
			return rule;
	return NULL;
}

bool policy_names_address(const struct policy *policy, const struct address *address)
{
	const unsigned least_bits = ADDRESS_BITS - 24;

	FOR_EACH_RULE (rule, policy->allow)
		if (rule->kind == RULE_RANGE && rule->range.bits >= least_bits &&
		    range_contains(&rule->range, address))
			return true;
	return false;
}

static bool matches(const struct rule *rule, const struct destination *to)
{
	if (!rule_covers(rule, to->protocol, to->port))
		return false;
	if (rule_is_for_names(rule))
		return to->name && rule_matches_name(rule, to->name);
	return rule->kind == RULE_PUBLIC ||
	       (to->address && range_contains(&rule->range, to->address));
}

static struct verdict judge(const struct policy *policy, const struct destination *to)
{
	struct address_class class =
		to->address ? address_classify(to->address) : (struct address_class){ 0 };
	const struct rule *by_name = NULL, *by_range = NULL, *wider = NULL;

	FOR_EACH_RULE (rule, policy->deny)
		if (matches(rule, to) && (rule->kind != RULE_PUBLIC || !class.name))
			return (struct verdict){ VERDICT_DENIED, rule, class.name };
	FOR_EACH_RULE (rule, policy->allow) {
		if (!matches(rule, to) ||
		    (rule->kind == RULE_PUBLIC && to->name && !is_public_name(to->name)))
			continue;
		if (rule_is_for_names(rule))
			by_name = by_name ?: rule;
		else if (rule->kind == RULE_RANGE && rule->range.bits >= class.bits)
			by_range = by_range ?: rule;
		else
			wider = wider ?: rule;
	}
	const struct rule *rule = by_name ?: by_range ?: wider;
	if (!rule)
		return (struct verdict){ VERDICT_UNLISTED, NULL, class.name };
	if (!class.name && to->is_own && rule == wider)
		class.name = "this host's";
	return (struct verdict){ class.name && !by_range ? VERDICT_INTERNAL : VERDICT_ALLOWED, rule,
				 class.name };
}

typedef struct verdict judge_fn(const struct policy *policy, const struct destination *to);

/*
 * Judges by the sandbox's rules and by its ceiling. If either matching rule is for a name, the
 * verdict has that one, since it binds the flow to the name.
 */
static struct verdict judge_both(const struct policy *policy, const struct destination *to,
				 judge_fn *judge_one)
{
	struct verdict own = judge_one(policy, to);

	if (!policy->ceiling.items || own.kind == VERDICT_UNLISTED || own.kind == VERDICT_DENIED)
		return own;
	struct verdict above =
		judge_one(&(struct policy){ .allow = policy->ceiling, .deny = policy->deny }, to);
	if (above.kind == VERDICT_ALLOWED && rule_is_for_names(own.rule))
		above.rule = own.rule;
	return above;
}

struct verdict policy_judge_name(const struct policy *policy, const char *name)
{
	return judge_both(policy, &(struct destination){ .name = name }, judge_name);
}

struct verdict policy_judge_unresolved(const struct policy *policy, const struct destination *to)
{
	return judge_both(policy, to, judge_unresolved);
}

struct verdict policy_judge(const struct policy *policy, const struct destination *to)
{
	return judge_both(policy, to, judge);
}
