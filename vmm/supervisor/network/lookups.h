/*
 * Answers the guest's DNS queries. A name that no rule allows is refused here, and never reaches a
 * resolver. For a name that is allowed, the guest gets a made-up address; see names.h.
 */
#pragma once

#include "advice.h"
#include "gateway.h"
#include "names.h"
#include "network_config.h"
#include "rate_limiter.h"

struct lookups {
	const struct vmm_config *options;
	const struct network_config *config;
	struct gateway *gateway;
	struct rate_limiter *limiter;
	struct advice *advice;
	struct names *names;

	/* These wait for the resolver. */
	size_t count;
	struct stack_lookup items[GATEWAY_MAX_LOOKUPS];
};

void lookups_begin(struct lookups *lookups, const struct stack_lookup *lookup);

/* Logs the lookup, and answers that there is no such name. RULE has denied it, or is NULL. */
void lookups_refuse(struct lookups *lookups, const struct stack_lookup *lookup, const char *rule);

/* Answers those whose names have been resolved by now. */
void lookups_resume(struct lookups *lookups);

/* Grants a TCP connection to the name server, both of whose ends are in the stack. */
void lookups_connect(struct lookups *lookups, uint32_t request_id);

/* Whether an address stands for a name. A real address that a rule names never does. */
bool lookups_is_made_up(const struct network_config *config, uint32_t address);
