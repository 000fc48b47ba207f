/* Decides where a guest may go, from its allow and deny rules. Nothing here does I/O. */
#pragma once

#include "rule.h"

#define POLICY_MAX_RULES 1024 /* of each kind */
#define POLICY_NONE "none"    /* in a list, it stands for no rule */

struct rules {
	size_t count;
	struct rule *items;
};

struct policy {
	struct rules allow, deny;
	struct rules ceiling; /* If `items` is set, a flow must match one of these too. */
};

struct destination {
	const char *name;	       /* NULL if the guest gave an address */
	const struct address *address; /* NULL if only the upstream proxy can find it */
	bool is_own;		       /* the address is one of this host's */
	int protocol;
	uint16_t port;
};

enum verdict_kind {
	VERDICT_ALLOWED,
	VERDICT_UNLISTED,
	VERDICT_DENIED,
	VERDICT_INTERNAL, /* A rule matches, but does not open an internal address. */
};

struct verdict {
	enum verdict_kind kind;
	const struct rule *rule; /* The rule that has decided, or NULL. */
	const char *class;	 /* The address's class, or NULL if it is public. */
};

/* The lists may be NULL. Free the policy even if this fails. */
int policy_parse(const char *const *allow, const char *const *deny, struct policy *policy,
		 struct error *err);

/* Adds the rules that a flow must match besides its own. CEILING may be NULL. */
int policy_parse_ceiling(const char *const *ceiling, struct policy *policy, struct error *err);
void policy_free(struct policy *policy);

/* NAME may be sent to a resolver if some flow to it could be allowed. */
struct verdict policy_judge_name(const struct policy *policy, const char *name);

/* Whether a flow to a name could be allowed, before its address is known. */
struct verdict policy_judge_unresolved(const struct policy *policy, const struct destination *to);

struct verdict policy_judge(const struct policy *policy, const struct destination *to);

/* Whether a rule allows this IPv4 address, by itself or in a range no wider than a /8. */
bool policy_names_address(const struct policy *policy, const struct address *address);

/* The rule that denies NAME on this port, or that denies any name there if NAME is NULL. */
const struct rule *policy_deny_name(const struct policy *policy, const char *name, int protocol,
				    uint16_t port);

static inline bool rule_is_for_names(const struct rule *rule)
{
	return rule && (rule->kind == RULE_NAME || rule->kind == RULE_SUFFIX);
}
