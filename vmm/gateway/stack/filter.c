#include "filter.h"

#include "half.h"

static const struct jail_rule rules[] = {
	HALF_RULES,
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW_IF(sendto, 4, 0), /* to no address */
	JAIL_ALLOW(writev),
};

int filter_apply(struct gateway_start *start, struct error *err)
{
	return half_seal(start, rules, ARRAY_LEN(rules), err);
}
