#include "filter.h"

#include "half.h"

extern const struct jail_filter stack_filter; /* from calls.c */

int filter_apply(struct gateway_start *start, struct error *err)
{
	return half_seal(start, &stack_filter, err);
}
