/* One rule of --allow or --deny: HOST[:PORTS][/PROTOCOL]. */
#pragma once

#include "address.h"
#include "error.h"

#define NAME_BYTES 254 /* the longest in the DNS, and a NUL */
#define RULE_TEXT_BYTES 320
#define RULE_MAX_SPANS 16

/* The guest's name for the host's 127.0.0.1, since that address is the guest's own loopback. */
#define NAME_OF_HOST "host.vmm.internal"

enum rule_kind {
	RULE_NAME,
	RULE_SUFFIX,
	RULE_RANGE,
	RULE_PUBLIC,
};

struct rule {
	char text[RULE_TEXT_BYTES];
	enum rule_kind kind;
	char name[NAME_BYTES];
	struct range range;
	int protocol;	   /* IPPROTO_TCP or IPPROTO_UDP; 0 if the text names none */
	size_t span_count; /* 0 if the text names no ports */
	struct span {
		uint16_t first, last;
	} spans[RULE_MAX_SPANS];
};

/* Makes a name lower case, and removes a trailing dot. Returns false if it is no host name. */
bool name_normalize(char *name);

/* The error continues a sentence that names the rule. */
int rule_parse(const char *text, struct rule *rule, struct error *err);

/* NAME must be normalized. */
bool rule_matches_name(const struct rule *rule, const char *name);

/* A rule with no protocol has both, and one with no ports has all. */
bool rule_covers(const struct rule *rule, int protocol, uint16_t port);

/* Whether it has the protocol and each span of ports that OTHER has. */
bool rule_covers_all(const struct rule *rule, const struct rule *other);
