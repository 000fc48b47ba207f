/* A sandbox's options, as requests carry them and records store them. */
#pragma once

#include "fields.h"
#include "vmm.h"

static inline bool config_wants_gateway(const struct vmm_config *config)
{
	return config->allow || config->deny || config->secrets || config->publish ||
	       config->network || config->ceiling;
}

/* ITEMS are the disks or the volumes of a struct vmm_config. */
bool config_has_writable(const char *const *items);

/* The names of the host's variables that a gateway uses, beside its secrets. */
extern const char *const config_host_variables[];

/* Rows for the table of a struct OWNER that has a member `config` or `command`. */
/* clang-format off */
#define STORED_CONFIG_FIELDS(owner) \
	FIELD(owner, config.name), \
	FIELD(owner, config.labels), \
	FIELD(owner, config.kernel), \
	FIELD(owner, config.initrd), \
	FIELD(owner, config.append), \
	FIELD(owner, config.rootfs), \
	FIELD(owner, config.disks), \
	FIELD(owner, config.volumes), \
	FIELD(owner, config.cpus), \
	FIELD(owner, config.memory_bytes), \
	FIELD(owner, config.vsock), \
	FIELD(owner, config.tap), \
	FIELD(owner, config.ip), \
	FIELD(owner, config.gateway), \
	FIELD(owner, config.jail), \
	FIELD(owner, config.boot_timeout_ms), \
	FIELD(owner, config.agent_timeout_ms), \
	FIELD(owner, config.copy_in), \
	FIELD(owner, config.copy_out), \
	FIELD(owner, config.copy_limit_bytes), \
	FIELD(owner, config.read_only), \
	FIELD(owner, config.disk_bytes), \
	FIELD(owner, config.ttl_ms), \
	FIELD(owner, config.pids), \
	FIELD(owner, config.cpu_quota_percent), \
	FIELD(owner, config.disk_bytes_per_s), \
	FIELD(owner, config.net_bytes_per_s), \
	FIELD(owner, config.log_bytes), \
	FIELD(owner, config.image), \
	FIELD(owner, config.entrypoint), \
	FIELD(owner, config.init), \
	FIELD(owner, config.cloud_init), \
	FIELD(owner, config.allow), \
	FIELD(owner, config.deny), \
	FIELD(owner, config.secrets), \
	FIELD(owner, config.publish), \
	FIELD(owner, config.network), \
	FIELD(owner, config.from), \
	FIELD(owner, config.idle_ms), \
	FIELD(owner, config.audit_sinks), \
	FIELD(owner, config.evidence), \
	FIELD(owner, config.ceiling)

#define CONFIG_FIELDS(owner) \
	STORED_CONFIG_FIELDS(owner), \
	FIELD(owner, config.host_environment), \
	FIELD(owner, config.copy_verbatim)

#define STORED_COMMAND_FIELDS(owner) \
	FIELD(owner, command.environment), \
	FIELD(owner, command.directory), \
	FIELD(owner, command.user), \
	FIELD(owner, command.output_bytes)

#define COMMAND_FIELDS(owner) \
	STORED_COMMAND_FIELDS(owner), \
	FIELD(owner, command.arguments), \
	FIELD(owner, command.timeout_ms), \
	FIELD(owner, command.rows), \
	FIELD(owner, command.columns), \
	FIELD(owner, command.keep_input), \
	FIELD(owner, command.attributes)
/* clang-format on */
