/* A sandbox's options, as requests carry them and records store them. */
#pragma once

#include "fields.h"
#include "option_table.h"
#include "vmm.h"

static inline bool config_wants_gateway(const struct vmm_config *config)
{
	return config->allow || config->deny || config->secrets || config->publish ||
	       config->network || config->ceiling;
}

/* Whether any of ITEMS, the disks or the volumes of a struct vmm_config, can be written. */
bool config_has_writable(const char *const *items);

/* The names of the host's variables that a gateway uses, beside its secrets. */
extern const char *const config_host_variables[];

/* The options that are members of struct vmm_config, with their offsets in it. */
extern const struct option_spec config_options[];

/* Copies each option that is set in FROM and that has USE, an enum option_use. */
void config_copy(struct vmm_config *to, const struct vmm_config *from, unsigned use);

/* These give the fields of a struct OWNER that has a member `config` or `command`. */
#define CONFIG_FIELD(owner, member, ...) FIELD(owner, config.member)
#define COMMAND_FIELD(owner, member, ...) FIELD(owner, command.member)
#define STORED_CONFIG_FIELDS(owner) STORED_CONFIG_OPTIONS(CONFIG_FIELD, owner)
#define STORED_COMMAND_FIELDS(owner) STORED_COMMAND_OPTIONS(COMMAND_FIELD, owner)
#define CONFIG_FIELDS(owner) \
	STORED_CONFIG_FIELDS(owner), UNSTORED_CONFIG_OPTIONS(CONFIG_FIELD, owner)
#define COMMAND_FIELDS(owner) \
	STORED_COMMAND_FIELDS(owner), UNSTORED_COMMAND_OPTIONS(COMMAND_FIELD, owner)
