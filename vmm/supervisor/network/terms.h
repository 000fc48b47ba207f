/* All that follows from a sandbox's network options and its caller's environment. */
#pragma once

#include <sys/uio.h>

#include "network_options.h"
#include "proxy.h"

struct terms {
	const char *const *variables;
	struct policy policy;
	struct proxies proxies;
	size_t secret_count;
	struct secret_option secrets[GATEWAY_MAX_SECRETS];
	char *authority;      /* its key and certificate, once there has been a secret */
	char *extras;	      /* the host's extra authorities */
	struct iovec brief;   /* for the agent, as wire.h has it */
	struct error warning; /* or none */
};

struct terms_source {
	const struct vmm_config *config;
	const char *const *environment;
	const char *const *new_secrets; /* which must have values there */
	const struct terms
		*old; /* of a guest that runs, or NULL. All other variables stay as there */
	const char
		*authority; /* One that a saved guest trusts or that has just been made, or NULL. */
};

/* Returns NULL on failure. Terms with secrets are of no use until they have an authority. */
struct terms *terms_draw(struct terms_source source, struct error *err);
void terms_free(struct terms *terms);

/* Fails if COMMAND would bring a secret's value into the guest. */
int terms_check_command(const struct terms *terms, const struct vmm_command *command,
			struct error *err);

bool terms_have_same_secrets(const struct terms *one, const struct terms *other);

/* Those that may go there, as a BIT() for each. */
uint64_t terms_find_secrets(const struct terms *terms, const struct destination *to);

/* Returns a file with a struct relay_settings. */
int terms_write_for_relay(const struct terms *terms, const struct vmm_config *config, size_t *size,
			  struct error *err);
