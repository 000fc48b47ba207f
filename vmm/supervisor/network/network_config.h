/* All that follows from a sandbox's network options and its caller's environment. */
#pragma once

#include <sys/uio.h>

#include "network_options.h"
#include "upstream.h"

struct network_config {
	const char *const *variables;
	struct policy policy;
	struct upstreams upstreams;
	size_t secret_count;
	struct secret_option secrets[GATEWAY_MAX_SECRETS];
	char *authority;	/* its key and certificate, once there has been a secret */
	char *extras;		/* the host's extra authorities */
	struct iovec for_agent; /* for the agent, as wire.h has it */
	struct error warning;	/* or none */
};

struct network_config_source {
	const struct vmm_config *options;
	const char *const *environment;
	const char *const *new_secrets; /* which must have values there */
	const struct network_config
		*old; /* of a guest that runs, or NULL. All other variables stay as there */
	const char
		*authority; /* One that a saved guest trusts or that has just been made, or NULL. */
};

/* Returns NULL on failure. Terms with secrets are of no use until they have an authority. */
struct network_config *network_config_create(struct network_config_source source,
					     struct error *err);
void network_config_free(struct network_config *config);

/* Fails if COMMAND would bring a secret's value into the guest. */
int network_config_check_command(const struct network_config *config,
				 const struct vmm_command *command, struct error *err);

bool network_config_have_same_secrets(const struct network_config *one,
				      const struct network_config *other);

/* Those that may go there, as a BIT() for each. */
uint64_t network_config_find_secrets(const struct network_config *config,
				     const struct destination *to);

/* Returns a file with a struct proxy_settings. */
int network_config_write_for_proxy(const struct network_config *config,
				   const struct vmm_config *options, size_t *size,
				   struct error *err);
