#include "network_options.h"

#include <string.h>

#include "gateway_protocol.h"
#include "home.h"
#include "text.h"

#define VARIABLE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define SECRET_RULE_BYTES (RULE_TEXT_BYTES + sizeof(":443"))

int options_parse_secret(const char *text, struct secret_option *secret, struct error *err)
{
	size_t size = strspn(text, VARIABLE);

	/* What follows might be the value, so it is not repeated. */
	if (text[size] == '=')
		return fail(err,
			    "`--secret` takes no value, which would show in a list of processes; "
			    "export %.*s, and give `--secret` %.*s@HOST",
			    (int)size, text, (int)size, text);
	if (!size || size >= sizeof(secret->variable) || text[size] != '@')
		return fail(err, "`--secret` is VARIABLE@HOST, such as API_KEY@api.example.com");
	snprintf(secret->variable, sizeof(secret->variable), "%.*s", (int)size, text);
	if (rule_parse(text + size + 1, &secret->host, err) < 0)
		return fail_within(err, "the host of `--secret` %s ", secret->variable);
	if (!rule_is_for_names(&secret->host) || secret->host.protocol == IPPROTO_UDP)
		return fail(err, "the host of `--secret` %s must be a name that TLS can prove",
			    secret->variable);
	return 0;
}

static bool parse_number(const char *text, uint16_t *port)
{
	uint64_t number = 0;

	text_to_number(text, UINT16_MAX, &number);
	return (*port = (uint16_t)number);
}

/* Cuts off the last part, and returns it. */
static char *cut_last(char **text)
{
	char *last = *text, *colon = strrchr(last, ':');

	if (!colon)
		*text = NULL;
	else
		*colon = '\0';
	return colon ? colon + 1 : last;
}

int options_parse_port(const char *text, struct port_option *port, struct error *err)
{
	char copy[ADDRESS_TEXT_BYTES + 32] = "", *rest = copy;
	bool fits = text_append(copy, sizeof(copy), "%s", text);

	if (text_cut_suffix(copy, "/udp"))
		return fail(err, "-p '%s': only TCP ports can be published", text);
	text_cut_suffix(copy, "/tcp");
	const char *guest = cut_last(&rest), *host = rest ? cut_last(&rest) : guest;
	if (rest && rest[0] == '[' && text_cut_suffix(rest, "]"))
		rest++;
	port->address = address_from_ipv4(INADDR_LOOPBACK);
	if (!fits || !parse_number(guest, &port->guest) || !parse_number(host, &port->host) ||
	    (rest && strcmp(rest, "localhost") != 0 && !address_parse(rest, &port->address)))
		return fail(err,
			    "-p '%.80s' is not [ADDRESS:]HOST:GUEST with ports from 1 to 65535, "
			    "such as 8080:80",
			    text);
	return 0;
}

static void clear(struct option_list *list)
{
	for (; list->count; list->items[list->count] = NULL)
		free(list->items[--list->count]);
}

void options_free(struct option_lists *lists)
{
	clear(&lists->allow);
	clear(&lists->deny);
	clear(&lists->secrets);
	clear(&lists->publish);
}

static int add(struct option_list *list, const char *text, struct error *err)
{
	if (strcmp(text, POLICY_NONE) == 0) {
		clear(list);
		return 0;
	}
	FOR_EACH_IN (item, list)
		if (strcmp(item, text) == 0)
			return 0;
	if (list->count == POLICY_MAX_RULES)
		return fail(err, "there are too many rules; the limit is %d of each kind",
			    POLICY_MAX_RULES);
	list->items[list->count] = strdup(text);
	return list->items[list->count++] ? 0 : fail(err, "out of memory");
}

static int add_all(struct option_list *list, const char *const *texts, struct error *err)
{
	FOR_EACH_TEXT (text, texts)
		if (add(list, *text, err) < 0)
			return -1;
	return 0;
}

static bool has_variable_of(const char *const *secrets, const char *secret)
{
	FOR_EACH_TEXT (other, secrets)
		if (strncmp(*other, secret, strcspn(secret, "@") + 1) == 0)
			return true;
	return false;
}

/* Giving a secret also allows its host. This writes the rule that does so. */
static int write_rule_of(const char *text, char rule[SECRET_RULE_BYTES], struct error *err)
{
	struct secret_option secret;

	if (options_parse_secret(text, &secret, err) < 0)
		return -1;
	snprintf(rule, SECRET_RULE_BYTES, "%s%s", secret.host.text,
		 secret.host.span_count || secret.host.protocol ? "" : ":443");
	return 0;
}

static int merge_secrets(struct option_lists *lists, const char *const *old,
			 const char *const *changes, struct error *err)
{
	FOR_EACH_TEXT (text, old)
		if (!has_variable_of(changes, *text) && add(&lists->secrets, *text, err) < 0)
			return -1;
	FOR_EACH_TEXT (text, changes) {
		char rule[SECRET_RULE_BYTES];

		if (add(&lists->secrets, *text, err) < 0 ||
		    (strcmp(*text, POLICY_NONE) != 0 &&
		     (write_rule_of(*text, rule, err) < 0 || add(&lists->allow, rule, err) < 0)))
			return -1;
	}
	return lists->secrets.count > GATEWAY_MAX_SECRETS
		       ? fail(err, "there are too many secrets; the limit is %d",
			      GATEWAY_MAX_SECRETS)
		       : 0;
}

static bool has(const char *const *texts, const char *wanted)
{
	FOR_EACH_TEXT (text, texts)
		if (strcmp(*text, wanted) == 0)
			return true;
	return false;
}

/* CHANGES take the place of the OLD rules, unless each is marked as an addition. */
static int merge_allowed(struct option_list *list, const char *const *old,
			 const char *const *changes, struct error *err)
{
	bool adds = !changes || (changes[0] && text_after(changes[0], OPTIONS_ADD));

	if (adds && add_all(list, old, err) < 0)
		return -1;
	FOR_EACH_TEXT (text, changes) {
		const char *added = text_after(*text, OPTIONS_ADD);

		if (adds != (added != NULL))
			return fail(err,
				    "`--allow` " OPTIONS_ADD "RULE adds to the rules and `--allow` "
				    "RULE replaces them, so give all in one way");
		if (add(list, added ?: *text, err) < 0)
			return -1;
	}
	return 0;
}

/* A secret's rule outlives a new list. Only "none" closes its host, which then stays closed. */
static int keep_rules_of_secrets(struct option_lists *lists, const char *const *old,
				 const char *const *changes, struct error *err)
{
	char rule[SECRET_RULE_BYTES];

	if (has(changes, POLICY_NONE))
		return 0;
	FOR_EACH_IN (secret, &lists->secrets)
		if (write_rule_of(secret, rule, err) < 0 ||
		    (has(old, rule) && add(&lists->allow, rule, err) < 0))
			return -1;
	return 0;
}

/* These names have a special meaning in Docker, so a user would not expect a private network. */
static int check_network_name(const char *name, struct error *err)
{
	static const struct {
		const char *name, *advice;
	} special[] = {
		{ "host",
		  "a guest cannot share the host's network; give `--allow` localhost:PORT for a "
		  "port of the host, `--allow` public for the internet, or `--publish` PORT to be "
		  "reached" },
		{ "bridge", "there is no bridge; give `--allow` public for the internet" },
		{ "default", "the default is no network; give `--allow` public for the internet" },
		{ "container:",
		  "guests cannot share a network stack; give both the same `--network` "
		  "NAME, and they reach each other by their names" },
	};
	size_t size = strcspn(name, ":") + 1;

	FOR_EACH (mode, special)
		if (strncmp(name, mode->name, size) == 0)
			return fail(err, "`--network` %.80s: %s", name, mode->advice);
	return home_check_name("network", name, err);
}

static int check(const struct vmm_config *config, size_t port_count, struct error *err)
{
	struct port_option port;
	struct policy policy;
	int result = policy_parse(config->allow, config->deny, &policy, err)
			     ?: policy_parse_ceiling(config->ceiling, &policy, err);

	policy_free(&policy);
	if (result < 0)
		return -1;
	if (port_count > OPTIONS_MAX_PORTS)
		return fail(err, "too many ports are published; the limit is %d",
			    OPTIONS_MAX_PORTS);
	FOR_EACH_TEXT (text, config->publish)
		if (options_parse_port(*text, &port, err) < 0)
			return -1;
	return config->tap
		       ? fail(err, "`--tap` bypasses the gateway, so it cannot go with `--allow`, "
				   "`--deny`, `--secret`, `--publish` or `--network`")
		       : 0;
}

static const char *const *view(const struct option_list *list)
{
	return list->count ? (const char *const *)list->items : NULL;
}

int options_merge(struct vmm_config *config, const struct vmm_config *changes,
		  struct option_lists *lists, struct error *err)
{
	static const char *const nothing[] = { POLICY_NONE, NULL };

	if (!config_wants_gateway(changes))
		return 0;
	if ((changes->network && check_network_name(changes->network, err) < 0) ||
	    merge_allowed(&lists->allow, config->allow, changes->allow, err) < 0 ||
	    add_all(&lists->deny, config->deny, err) < 0 ||
	    add_all(&lists->deny, changes->deny, err) < 0 ||
	    add_all(&lists->publish, changes->publish ?: config->publish, err) < 0 ||
	    merge_secrets(lists, config->secrets, changes->secrets, err) < 0 ||
	    keep_rules_of_secrets(lists, config->allow, changes->allow, err) < 0)
		return -1;
	/* A sandbox that has had a gateway keeps it, so that its attempts are still logged. */
	config->allow = view(&lists->allow) ?: nothing;
	config->deny = view(&lists->deny);
	config->secrets = view(&lists->secrets);
	config->publish = view(&lists->publish);
	config->ceiling = changes->ceiling ?: config->ceiling;
	if (changes->network)
		config->network = strcmp(changes->network, POLICY_NONE) ? changes->network : NULL;
	return check(config, lists->publish.count, err);
}
