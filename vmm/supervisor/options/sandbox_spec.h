/* What a client asks for when it makes a sandbox, whichever request it has used for that. */
#pragma once

#include "config.h"

enum sandbox_purpose {
	PURPOSE_RUN,
	PURPOSE_CREATE,
	PURPOSE_BUILD, /* It is created, never becomes persistent, and boots no init. */
	PURPOSE_SPARE, /* It is created for a pool, and a claim gives it another purpose. */
	PURPOSE_FORK,
	PURPOSE_INCOMING_MIGRATION,
};

struct sandbox_spec {
	enum sandbox_purpose purpose;
	struct vmm_config config;
	struct vmm_command command; /* A run's command, or else only the defaults for commands. */
	int checkpoint_directory;   /* That of a fork or a migration, or -1. */
	const struct record *spare; /* That of the spare that is being claimed, or NULL. */
};
