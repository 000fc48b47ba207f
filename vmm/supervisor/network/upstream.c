#include "upstream.h"

#include <ctype.h>
#include <string.h>

#include "text.h"
#include "variables.h"

#define HTTP_PORT 80

static void unescape(char *text)
{
	for (const char *in = text; (*text = *in); text++) {
		bool is_escape =
			in[0] == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);

		if (is_escape)
			*text = (char)strtoul((char[]){ in[1], in[2], '\0' }, NULL, 16);
		in += is_escape ? strlen("%NN") : 1;
	}
}

/* [http://][USER[:PASSWORD]@]HOST[:PORT][/] */
static bool parse(const char *url, struct upstream *upstream)
{
	const char *start =
		strncasecmp(url, "http://", strlen("http://")) ? url : strchr(url, '/') + 2;
	const char *at = strrchr(start, '@'), *host = at ? at + 1 : start;
	char place[RULE_TEXT_BYTES] = "";
	struct error ignored;
	struct rule rule;

	text_append(place, sizeof(place), "%.*s", (int)strcspn(host, "/"), host);
	if (strstr(start, "://") || rule_parse(place, &rule, &ignored) < 0 ||
	    (at &&
	     !text_append(upstream->login, sizeof(upstream->login), "%.*s%s", (int)(at - start),
			  start, start + strcspn(start, ":") < at ? "" : ":")))
		return false;
	unescape(upstream->login);
	upstream->port = rule.span_count ? rule.spans[0].first : HTTP_PORT;
	if (rule.name[0])
		memcpy(upstream->host, rule.name, sizeof(upstream->host));
	else
		address_format(&rule.range.base, upstream->host);
	return true;
}

/* The error leaves out the value, which may have a password. */
static int read_one(struct upstream *upstream, const char *const *variables, const char *lower,
		    const char *upper, struct error *err)
{
	const char *name = variables_get(variables, lower) ? lower : upper;
	const char *url = variables_get(variables, name);
	const char *for_all =
		variables_get(variables, "all_proxy") ?: variables_get(variables, "ALL_PROXY");

	if (!url && for_all && !parse(for_all, upstream))
		*upstream = (struct upstream){ 0 };
	return url && !parse(url, upstream)
		       ? fail(err,
			      "%s is not http://[USER:PASSWORD@]HOST:PORT, the only kind of proxy "
			      "that the gateway can use",
			      name)
		       : 0;
}

int upstream_read(struct upstreams *upstreams, const char *const *variables, struct error *err)
{
	*upstreams =
		(struct upstreams){ .exceptions = variables_get(variables, "no_proxy")
							  ?: variables_get(variables, "NO_PROXY") };
	if (read_one(&upstreams->by_route[ROUTE_FORWARD], variables, "http_proxy", "HTTP_PROXY",
		     err) < 0)
		return -1;
	return read_one(&upstreams->by_route[ROUTE_TUNNEL], variables, "https_proxy", "HTTPS_PROXY",
			err);
}

/* In no_proxy, a name also covers its subdomains, whether or not it starts with "." or "*.". */
static bool is_exception(const char *entry, const struct destination *to)
{
	struct error ignored;
	struct rule rule;

	if (rule_parse(entry + strspn(entry, "*."), &rule, &ignored) < 0)
		return strcmp(entry, "*") == 0;
	if (!rule_covers(&rule, to->protocol, to->port))
		return false;
	if (rule.kind == RULE_RANGE)
		return to->address && range_contains(&rule.range, to->address);
	rule.kind = RULE_SUFFIX;
	return to->name && (strcmp(to->name, rule.name) == 0 || rule_matches_name(&rule, to->name));
}

enum gateway_route upstream_route(const struct upstreams *upstreams, const struct destination *to)
{
	enum gateway_route route = to->port == HTTP_PORT ? ROUTE_FORWARD : ROUTE_TUNNEL;

	/* An internal address is reached directly, as it may mean another machine upstream. */
	if (to->protocol != IPPROTO_TCP || !upstreams->by_route[route].host[0] ||
	    (to->address && address_classify(to->address).name))
		return ROUTE_DIRECT;
	for (const char *rest = upstreams->exceptions ?: ""; *(rest += strspn(rest, ", \t"));) {
		char entry[RULE_TEXT_BYTES] = "";
		size_t size = strcspn(rest, ", \t");

		text_append(entry, sizeof(entry), "%.*s", (int)size, rest);
		if (is_exception(entry, to))
			return ROUTE_DIRECT;
		rest += size;
	}
	return route;
}
