/*
 * A sandbox's network configuration: its rules, secrets, upstream proxies and certificates. It is
 * made from the sandbox's options and its caller's environment, and an update replaces it whole.
 */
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
	char *authority; /* The PEM key and certificate, once the sandbox has had a secret. */
	char *extras;	 /* The certificates that this host trusts besides its distribution's. */
	struct iovec for_agent; /* What the agent needs of all this, in the format of wire.h. */
	struct error warning;	/* Its text is empty if there is none. */
};

struct network_config_source {
	const struct vmm_config *options;
	const char *const *environment;
	const char *const *new_secrets; /* These must have values in the environment. */
	/*
	 * The running guest's configuration, or NULL. Variables that are not given are kept from
	 * it.
	 */
	const struct network_config *old;
	/* An authority that a saved guest trusts or that has just been made, or NULL. */
	const char *authority;
};

/* Returns NULL on failure. If it has secrets, it cannot be used until it has an authority. */
struct network_config *network_config_create(struct network_config_source source,
					     struct error *err);
void network_config_free(struct network_config *config);

/* Fails if COMMAND would bring a secret's value into the guest. */
int network_config_check_command(const struct network_config *config,
				 const struct vmm_command *command, struct error *err);

bool network_config_have_same_secrets(const struct network_config *one,
				      const struct network_config *other);

/* Returns the secrets that may be sent there, with a BIT() for each. */
uint64_t network_config_find_secrets(const struct network_config *config,
				     const struct destination *to);

/* Returns a file with a struct proxy_settings. */
int network_config_write_for_proxy(const struct network_config *config,
				   const struct vmm_config *options, size_t *size,
				   struct error *err);
