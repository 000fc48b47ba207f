/* Where a guest may go. Nothing here touches the network. */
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
	struct rules ceiling; /* it has no items unless there is one */
};

struct destination {
	const char *name;	       /* NULL if the guest gave an address */
	const struct address *address; /* NULL if only a proxy can find it */
	bool is_own;		       /* the address is one of this host's */
	int protocol;
	uint16_t port;
};

enum verdict_kind {
	VERDICT_ALLOWED,
	VERDICT_UNLISTED,
	VERDICT_DENIED,
	VERDICT_INTERNAL, /* a rule would allow it, were its address not in a closed class */
};

struct verdict {
	enum verdict_kind kind;
	const struct rule *rule; /* that has decided, or NULL */
	const char *class;	 /* of the address, if it is not public */
};

/* The lists may be NULL. Free the policy even if this fails. */
int policy_parse(const char *const *allow, const char *const *deny, struct policy *policy,
		 struct error *err);

/* Then a flow needs one of these rules as well. CEILING may be NULL. */
int policy_parse_ceiling(const char *const *ceiling, struct policy *policy, struct error *err);
void policy_free(struct policy *policy);

/* Whether a resolver may hear of NAME, which is so if some flow to it could be allowed. */
struct verdict policy_judge_name(const struct policy *policy, const char *name);

/* Likewise for one flow to a name, whose address is not known yet. */
struct verdict policy_judge_unresolved(const struct policy *policy, const struct destination *to);

struct verdict policy_judge(const struct policy *policy, const struct destination *to);

/* Whether a rule allows this address of IPv4 by itself, or in a range of at most a /8. */
bool policy_names_address(const struct policy *policy, const struct address *address);

/* The rule that denies NAME on this port, or that denies any name there if NAME is NULL. */
const struct rule *policy_deny_name(const struct policy *policy, const char *name, int protocol,
				    uint16_t port);

static inline bool rule_is_for_names(const struct rule *rule)
{
	return rule && (rule->kind == RULE_NAME || rule->kind == RULE_SUFFIX);
}
