#include "rule.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

#define MAX_LABEL_BYTES 63
#define DIGITS "0123456789"
#define LABEL "abcdefghijklmnopqrstuvwxyz" DIGITS "-_"

/* A resolver would take "127.1" or "0x7f000001" for an address. */
static bool is_number(const char *label)
{
	const char *hex = text_after(label, "0x");

	return hex ? !hex[strspn(hex, DIGITS "abcdef")] : !label[strspn(label, DIGITS)];
}

bool name_normalize(char *name)
{
	text_cut_suffix(name, ".");
	for (char *letter = name; *letter; letter++)
		if (*letter >= 'A' && *letter <= 'Z')
			*letter += 'a' - 'A';
	for (const char *label = name;; label++) {
		size_t size = strspn(label, LABEL);

		if (!size || size > MAX_LABEL_BYTES)
			return false;
		if (label[size] != '.')
			return !label[size] && !is_number(label) && strlen(name) < NAME_BYTES;
		label += size;
	}
}

static bool parse_span(char *text, struct span *span)
{
	uint64_t first = 1, last = UINT16_MAX;
	const char *start = strsep(&text, "-");

	if ((text || strcmp(start, "*") != 0) &&
	    (!text_to_number(start, UINT16_MAX, &first) ||
	     !text_to_number(text ?: start, UINT16_MAX, &last)))
		return false;
	*span = (struct span){ (uint16_t)first, (uint16_t)last };
	return first && first <= last;
}

static int parse_ports(char *text, struct rule *rule, struct error *err)
{
	for (char *span; (span = strsep(&text, ","));) {
		if (rule->span_count == RULE_MAX_SPANS)
			return fail(err, "has too many ports; the limit is %d, so use a range",
				    RULE_MAX_SPANS);
		if (!parse_span(span, &rule->spans[rule->span_count++]))
			return fail(err, "has a bad port; ports are from 1 to 65535, as in :22, "
					 ":80,443, :8000-8099 or :*");
	}
	return 0;
}

/* Cuts off the ports and returns them, or NULL. It also removes an IPv6 address's brackets. */
static char *cut_ports(char *text)
{
	char *bracket = text[0] == '[' ? strchr(text, ']') : NULL, *slash = strchr(text, '/');
	char *colon = strchr(bracket ?: slash ?: text, ':');

	if (colon && !bracket && !slash && strchr(colon + 1, ':'))
		return NULL;
	if (colon)
		*colon = '\0';
	if (bracket && (!bracket[1] || bracket[1] == '/')) {
		memmove(bracket, bracket + 1, strlen(bracket));
		memmove(text, text + 1, strlen(text));
	}
	return colon ? colon + 1 : NULL;
}

static int refuse_host(const char *host, struct error *err)
{
	if (strcmp(host, "*") == 0)
		return fail(err, "is too wide; for the whole internet, give public");
	if (strchr(host, '*'))
		return fail(err, "has a * that is not its whole first label, as in *.example.com");
	if (strchr(host, ',') || strchr(host, ' '))
		return fail(err, "has a comma or a space in its name; give each host a rule");
	if (!host[strspn(host, DIGITS "./")] && host[0])
		return fail(err, "is no address, or range such as 10.1.0.0/16 with no bit set past "
				 "its length");
	for (const char *letter = host; *letter; letter++)
		if (!isascii(*letter))
			return fail(err, "is not ASCII; give the name in its xn-- form");
	return fail(err, "is not a name, *.suffix, address or range, with ports after a colon");
}

static int parse_host(char *host, struct rule *rule, struct error *err)
{
	char *name = text_after(host, "*.") ? host + strlen("*.") : host;

	rule->kind = RULE_RANGE;
	if (range_parse(host, &rule->range))
		return 0;
	if (!name_normalize(name))
		return refuse_host(host, err);
	if (strcmp(host, "localhost") == 0 || strcmp(host, NAME_OF_HOST) == 0)
		rule->range = (struct range){ address_from_ipv4(INADDR_LOOPBACK), ADDRESS_BITS };
	else if (strcmp(host, "public") == 0)
		rule->kind = RULE_PUBLIC;
	else
		rule->kind = name == host ? RULE_NAME : RULE_SUFFIX;
	memcpy(rule->name, name, strlen(name) + 1);
	return 0;
}

int rule_parse(const char *text, struct rule *rule, struct error *err)
{
	char host[RULE_TEXT_BYTES];

	*rule = (struct rule){ 0 };
	if (!text_append(rule->text, sizeof(rule->text), "%s", text))
		return fail(err, "is too long; the limit is %d characters", RULE_TEXT_BYTES - 1);
	if (strstr(text, "://"))
		return fail(err, "is a URL; give only its host, and its port if it has one");
	memcpy(host, rule->text, sizeof(host));
	if (text_cut_suffix(host, "/udp"))
		rule->protocol = IPPROTO_UDP;
	else if (text_cut_suffix(host, "/tcp"))
		rule->protocol = IPPROTO_TCP;
	char *ports = cut_ports(host);
	return parse_host(host, rule, err) < 0 || (ports && parse_ports(ports, rule, err) < 0) ? -1
											       : 0;
}

bool rule_matches_name(const struct rule *rule, const char *name)
{
	size_t size = strlen(name), suffix = strlen(rule->name);

	if (rule->kind == RULE_SUFFIX)
		return size > suffix && name[size - suffix - 1] == '.' &&
		       strcmp(name + size - suffix, rule->name) == 0;
	return rule->kind == RULE_NAME && strcmp(name, rule->name) == 0;
}

static bool covers_span(const struct rule *rule, int protocol, struct span wanted)
{
	bool has_port = !rule->span_count;

	for (const struct span *span = rule->spans; span < rule->spans + rule->span_count; span++)
		has_port |= span->first <= wanted.first && wanted.last <= span->last;
	return has_port && (!rule->protocol || rule->protocol == protocol);
}

bool rule_covers(const struct rule *rule, int protocol, uint16_t port)
{
	return covers_span(rule, protocol, (struct span){ port, port });
}

bool rule_covers_all(const struct rule *rule, const struct rule *other)
{
	for (size_t i = 0; i < other->span_count; i++)
		if (!covers_span(rule, other->protocol, other->spans[i]))
			return false;
	return true;
}
