#include "withheld.h"

#include <string.h>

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

/* A variable may be a secret for several hosts, and its first entry stands for them all. */
static void report_once(struct flows *flows, struct flow *flow, const struct network_config *config,
			const char *variable, const char *reason)
{
	char host[NAME_BYTES];
	size_t first = 0;

	while (strcmp(config->secrets[first].variable, variable) != 0)
		first++;
	if (flow->withheld & BIT(first))
		return;
	flow->withheld |= BIT(first);
	json_t *details = flow_describe(flow);
	json_object_update_new(details, json_pack("{ss ss}", "secret", variable, "reason", reason));
	rate_limiter_note(flows->limiter, EVENT_SECRET_WITHHELD, details);
	flow_write_host(flow, host);
	hints_add(&flows->advice->withheld, "the secret %s was not sent to %s:%u: %s", variable,
		  host, flow->port, reason);
}

void withheld_report(struct flows *flows, struct flow *flow, const struct network_config *config,
		     const struct proxy_withheld *withheld)
{
	for (const struct secret_option *secret = config->secrets;
	     secret < config->secrets + config->secret_count; secret++)
		if (withheld->sign >= SIGN_HOST_OF_CONNECT
			    ? rule_matches_name(&secret->host, withheld->name)
			    : strcmp(secret->variable, withheld->name) == 0)
			report_once(flows, flow, config, secret->variable, reasons[withheld->sign]);
}
