/* A server that gets a placeholder only says that the key is wrong, so we say why it is. */
#include "network.h"

static const char *const reasons[SIGN_COUNT] = {
	[SIGN_IN_CLEAR] = "its placeholder went out in plain text, and only HTTPS gets the value",
	[SIGN_IN_URL] = "its placeholder was in a URL, and only a header gets the value",
	[SIGN_IN_HEADER] = "its placeholder went out, since it has no value or is for another host "
			   "or port, or the header was too long or encoded",
	[SIGN_IN_BODY] = "its placeholder was in a body, and only a header gets the value",
	[SIGN_HOST_OF_CONNECT] = "the guest asked a proxy of its own for the secret's host; set "
				 "https_proxy on the host, and not in the guest",
	[SIGN_HOST_OF_HTTP] = "its host was reached by plain HTTP, and only HTTPS gets the value",
	[SIGN_HOST_OF_TLS] = "its host was reached on another port, by its address or through a "
			     "proxy of the guest's, so the gateway did not open that TLS",
};

/* Once for each flow and variable, which may be a secret for several hosts. */
static void note(struct network *network, struct flow *flow, const char *variable,
		 const char *reason)
{
	const struct network_config *config = network->config;
	char host[NAME_BYTES];
	size_t first = 0;

	while (strcmp(config->secrets[first].variable, variable) != 0)
		first++;
	if (flow->withheld & BIT(first))
		return;
	flow->withheld |= BIT(first);
	json_t *details = flow_describe(flow);
	json_object_update_new(details, json_pack("{ss ss}", "secret", variable, "reason", reason));
	rate_limiter_note(&network->limiter, EVENT_SECRET_WITHHELD, details);
	flow_write_host(flow, host);
	hints_add(&network->withheld, "the secret %s was not sent to %s:%u: %s", variable, host,
		  flow->port, reason);
}

void withheld_hear(struct network *network, const struct gateway_message *notice)
{
	const struct network_config *config = network->config;
	struct flow *flow = flows_find_carried(network, notice->ticket);
	bool is_of_host = notice->result >= SIGN_HOST_OF_CONNECT;
	char name[NAME_BYTES + 1] = "";

	if (!flow || !text_append(name, sizeof(name), "%s", notice->text) ||
	    (is_of_host && !name_normalize(name)))
		return;
	for (const struct secret_option *secret = config->secrets;
	     secret < config->secrets + config->secret_count; secret++)
		if (is_of_host ? rule_matches_name(&secret->host, name)
			       : strcmp(secret->variable, name) == 0)
			note(network, flow, secret->variable, reasons[notice->result]);
}
