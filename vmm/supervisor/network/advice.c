/* Advice must work when it is followed to the letter, and open no more than what was refused. */
#include "network.h"
#include "reply.h"

/* A guest chooses the names that it looks up, and "public" or "none" means more as a rule. */
static bool means_what_it_says(const char *text)
{
	struct error ignored;
	struct rule rule;

	return strcmp(text, POLICY_NONE) != 0 && rule_parse(text, &rule, &ignored) == 0 &&
	       (rule.kind == RULE_NAME || (rule.kind == RULE_RANGE && !rule.name[0]));
}

struct error advice_to_allow(const struct network *network, const char *rule)
{
	const struct record *record = network->record;
	struct error advice = { 0 };

	/* No rule of the sandbox's own lifts a ceiling. */
	if (!rule || record->config.ceiling || !means_what_it_says(rule))
		return advice;
	const char *quote = hints_quote(rule);
	if (record->is_persistent)
		error_set(&advice, 0, "; run: `vmm update %s --allow %s" OPTIONS_ADD "%s%s`",
			  record->config.name, quote, rule, quote);
	else
		error_set(&advice, 0, "; add `--allow` %s%s%s", quote, rule, quote);
	return advice;
}

void network_explain(const struct network *network, uint64_t since_ms, int socket)
{
	if (!hints_send(&network->failures, since_ms, socket))
		reply_text(socket, REPLY_WARNING, 0, "more was refused; see: `vmm logs %s`",
			   network->record->config.name);
	if (network->failure.text[0])
		reply_text(socket, REPLY_WARNING, 0,
			   "the network is closed until the guest boots again, because %s",
			   network->failure.text);
}

void network_warn_of_secrets(const struct network *network, uint64_t since_ms, int socket)
{
	if (!hints_send(&network->withheld, since_ms, socket))
		reply_text(socket, REPLY_WARNING, 0,
			   "more went without a secret; see: `vmm logs %s`",
			   network->record->config.name);
}

void network_explain_absence(const struct network *network, int socket)
{
	const struct error advice = advice_to_allow(network, "HOST");

	reply_text(socket, REPLY_WARNING, 0, "the sandbox has no network%s", advice.text);
}
