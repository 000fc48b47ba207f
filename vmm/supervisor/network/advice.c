#include "advice.h"

#include <string.h>

#include "network_options.h"
#include "reply.h"

/* A guest chooses the names that it looks up, and "public" or "none" would mean more as a rule. */
static bool is_literal_rule(const char *text)
{
	struct error ignored;
	struct rule rule;

	return strcmp(text, POLICY_NONE) != 0 && rule_parse(text, &rule, &ignored) == 0 &&
	       (rule.kind == RULE_NAME || (rule.kind == RULE_RANGE && !rule.name[0]));
}

struct error advice_to_allow(const struct advice *advice, const char *rule)
{
	const struct record *record = advice->record;
	struct error text = { 0 };

	/* No advice is given under a ceiling, since a rule that it forbids would not help. */
	if (!rule || record->config.ceiling || !is_literal_rule(rule))
		return text;
	const char *quote = hints_quote(rule);
	if (record->is_persistent)
		error_set(&text, 0, "; run: `vmm update %s --allow %s" OPTIONS_ADD "%s%s`",
			  record->config.name, quote, rule, quote);
	else
		error_set(&text, 0, "; add `--allow` %s%s%s", quote, rule, quote);
	return text;
}

void advice_explain(const struct advice *advice, uint64_t since_ms, int socket)
{
	if (!hints_send(&advice->failures, since_ms, socket))
		reply_text(socket, REPLY_WARNING, 0, "more was refused; see: `vmm logs %s`",
			   advice->record->config.name);
	if (advice->breakdown.text[0])
		reply_text(socket, REPLY_WARNING, 0,
			   "the network is closed until the guest boots again, because %s",
			   advice->breakdown.text);
}

void advice_warn_of_secrets(const struct advice *advice, uint64_t since_ms, int socket)
{
	if (!hints_send(&advice->withheld, since_ms, socket))
		reply_text(socket, REPLY_WARNING, 0,
			   "more went without a secret; see: `vmm logs %s`",
			   advice->record->config.name);
}

void advice_explain_absence(const struct advice *advice, int socket)
{
	const struct error text = advice_to_allow(advice, "HOST");

	reply_text(socket, REPLY_WARNING, 0, "the sandbox has no network%s", text.text);
}
