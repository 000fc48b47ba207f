#include "flags.h"

#include "cli.h"
#include "option_table.h"

/* clang-format off */
#define IN(command) BIT(COMMAND_##command)
#define TASKS (IN(RUN) | IN(EXEC))
#define LISTS (IN(LS) | IN(IMAGE_LS) | IN(VOLUME_LS) | IN(SNAPSHOT_LS) | IN(POOL_LS))
#define FETCHES (IN(IMAGE_PULL) | IN(IMAGE_BUILD))
#define LOGS (IN(LOGS) | IN(AUDIT_SHOW))

#define COMMANDS_FOR(uses) \
	(((uses) & FOR_RUN ? IN(RUN) : 0) | ((uses) & FOR_CREATE ? IN(CREATE) : 0) | \
	 ((uses) & FOR_UPDATE ? IN(UPDATE) : 0) | ((uses) & FOR_FORK ? IN(FORK) : 0) | \
	 ((uses) & FOR_EXEC ? IN(EXEC) : 0) | ((uses) & FOR_BUILD ? IN(IMAGE_BUILD) : 0) | \
	 ((uses) & FOR_SERVE ? IN(SERVE) : 0) | ((uses) & FOR_MCP ? IN(MCP) : 0) | \
	 ((uses) & FOR_POOL ? IN(POOL_CREATE) : 0))

/* These turn a row of option_table.h into one of ours. */
#define FROM_TABLE(owner, stored, member, flag, type, uses, ...) \
	{ .offset = offsetof(struct invocation, owner) + offsetof(struct vmm_##owner, member), \
	  .is_stored = (stored), .commands = sizeof(flag) > 1 ? COMMANDS_FOR(uses) : 0, \
	  OPTION_SPEC(member, flag, type, uses, __VA_ARGS__) }
#define CONFIG(...) FROM_TABLE(config, __VA_ARGS__)
#define COMMAND(...) FROM_TABLE(command, __VA_ARGS__)

/* This is a row of the CLI's own. What follows COMMANDS is as in option_table.h. */
#define OWN(place, flag, the_type, the_commands, ...) \
	{ .offset = offsetof(struct invocation, place), .name = (flag), .type = (the_type), \
	  .commands = (the_commands), .value_name = __VA_ARGS__ }

const struct option_spec options[] = {
	OWN(serve.listen, "listen", OPTION_STRING, IN(SERVE),
	    "[ADDRESS:]PORT", "where to serve (default: 127.0.0.1:3000)"),
	OWN(serve.key_file, "key-file", OPTION_STRING, IN(SERVE),
	    "FILE", "read the API key from here; a new one is made if it is missing"),
	OWN(serve.certificate, "tls-cert", OPTION_STRING, IN(SERVE),
	    "FILE", "serve TLS with this chain of certificates, in PEM"),
	OWN(serve.private_key, "tls-key", OPTION_STRING, IN(SERVE),
	    "FILE", "the private key for --tls-cert"),
	OWN(serve.domain, "domain", OPTION_STRING, IN(SERVE),
	    "NAME[:PORT]", "a sandbox's ports are at PORT-ID.NAME (default: localhost)"),
	OWN(serve.opens_ports, "open-ports", OPTION_FLAG, IN(SERVE),
	    NULL, "a sandbox's ports need no token, unless it asks for one"),
	OWN(serve.max_sandboxes, "max-sandboxes", OPTION_COUNT, IN(SERVE),
	    "N", "the most sandboxes, running or paused (default: 64)"),
	OWN(serve.max_snapshots, "max-snapshots", OPTION_COUNT, IN(SERVE),
	    "N", "the most snapshots that clients may make (default: 256)"),
	OWN(serve.max_connections, "max-connections", OPTION_COUNT, IN(SERVE),
	    "N", "the most connections from clients at once (default: 512)"),
	OWN(serve.max_upload_bytes, "max-upload", OPTION_SIZE, IN(SERVE),
	    "SIZE", "the most that one request may upload (default: 4G)", .is_limit = true),
	OWN(serve.max_timeout_ms, "max-timeout", OPTION_DURATION, IN(SERVE),
	    "TIME", "the longest timeout that a sandbox may get (default: 24h)"),
	OWN(serve.timeout_ms, "client-timeout", OPTION_DURATION, IN(SERVE),
	    "TIME", "drop a client that stalls for this long (default: 30s)"),

	OWN(capacity, "size", OPTION_COUNT, IN(POOL_CREATE),
	    "N", "how many sandboxes to keep ready, up to 256"),

	STORED_CONFIG_OPTIONS(CONFIG, true),
	UNSTORED_CONFIG_OPTIONS(CONFIG, false),
	STORED_COMMAND_OPTIONS(COMMAND, true),
	UNSTORED_COMMAND_OPTIONS(COMMAND, false),

	/* For these commands, one of those options has a meaning or a default of its own. */
	OWN(config.rootfs, "rootfs", OPTION_STRING, IN(MIGRATE) | IN(SNAPSHOT_IMPORT),
	    "FILE", "where its --rootfs is on the new host"),
	OWN(config.rootfs, "rootfs", OPTION_STRING, IN(UPDATE),
	    "FILE", "where its --rootfs has moved to; it must hold the same bytes"),
	OWN(config.memory_bytes, "memory", OPTION_MEMORY, IN(IMAGE_BUILD),
	    "SIZE", "the guest's memory, at least 64M (default: 1G)", .letter = 'm'),
	OWN(config.labels, "label", OPTION_PAIRS, IN(LS),
	    "KEY[=VALUE]", "only those with this label; may be repeated", .letter = 'l'),
	OWN(config.allow, "allow", OPTION_LIST, IN(SERVE),
	    "HOST[:PORTS]", "the most that a sandbox may reach (default: nothing); may be repeated"),
	OWN(config.deny, "deny", OPTION_LIST, IN(SERVE),
	    "HOST[:PORTS]", "refuse this to all sandboxes, whatever they ask; may be repeated"),
	OWN(config.tap, "tap", OPTION_STRING, IN(MIGRATE),
	    "NAME", "the TAP on the new host, if it has another name"),
	OWN(config.jail, "jail", OPTION_JAIL, IN(IMAGE_IMPORT) | IN(IMAGE_PULL) | IN(DIFF),
	    "best|strict", "if the host lacks a layer of the jail: warn (default), or fail"),
	OWN(command.timeout_ms, "timeout", OPTION_DURATION, IN(RUN),
	    "TIME", "end the whole run after this long, such as 30s or 5m"),
	OWN(command.timeout_ms, "timeout", OPTION_DURATION, IN(MCP),
	    "TIME", "the longest that one command may take (default: 10m)"),

	OWN(env_files, "env-file", OPTION_LIST, COMMANDS_FOR(FOR_COMMANDS),
	    "FILE", "like -e, for each line of this file; -e overrides it"),
	OWN(interactive, "interactive", OPTION_FLAG, TASKS | IN(ATTACH),
	    NULL, "pass standard input to the command", .letter = 'i'),
	OWN(terminal, "tty", OPTION_FLAG, TASKS,
	    NULL, "give CMD a terminal", .letter = 't'),
	OWN(detach, "detach", OPTION_FLAG, IN(EXEC),
	    NULL, "leave CMD in the background, and print its id", .letter = 'd'),
	OWN(grace_ms, "timeout", OPTION_DURATION, IN(STOP),
	    "TIME", "the wait from SIGTERM to SIGKILL in the guest (default: 10s)", .letter = 't'),
	OWN(result_bytes, "max-result", OPTION_SIZE, IN(MCP),
	    "SIZE", "cut each output, file and diff to this (default: 16K)"),

	OWN(copy.user, "user", OPTION_STRING, IN(CP),
	    "USER[:GROUP]", "who reads or writes in the guest (default: root)", .letter = 'u'),
	OWN(copy.exclude, "exclude", OPTION_LIST, IN(CP),
	    "PATTERN", "leave this out; a bare name matches at any depth; may be repeated"),
	OWN(copy.verbatim, "verbatim", OPTION_FLAG, IN(CP),
	    NULL, "copy out links and Git's control files as the guest has them"),
	OWN(copy.limit_bytes, "copy-limit", OPTION_SIZE, IN(CP),
	    "SIZE", "the most that the copy may bring out (default: 4G)", .is_limit = true),
	OWN(copy.timeout_ms, "timeout", OPTION_DURATION, IN(CP),
	    "TIME", "give up after this long, such as 30s or 5m"),

	OWN(keep_logs_ms, "keep-logs", OPTION_DURATION, IN(GC),
	    "TIME", "how long a log outlives its sandbox (default: 30d)"),
	OWN(filter.events, "event", OPTION_LIST, LOGS,
	    "NAME", "only these events, such as exec or exec,exit; may be repeated"),
	OWN(filter.source, "source", OPTION_STRING, LOGS,
	    "host|guest", "only what the host observed, or what the guest reported"),
	OWN(filter.task, "task", OPTION_STRING, LOGS,
	    "ID", "only the events of this command"),
	OWN(filter.since, "since", OPTION_STRING, LOGS,
	    "TIME", "only the last 10m, say, or from 2030-01-31T08:00 in UTC"),
	OWN(key, "key", OPTION_STRING, IN(AUDIT_VERIFY),
	    "FILE|HEX", "the vmm audit key of the host where the log ended (default: ours)"),
	OWN(head, "head", OPTION_STRING, IN(AUDIT_VERIFY),
	    "HASH", "a record's hash from a sink; a log that lacks it has been cut"),
	OWN(output, "output", OPTION_STRING, IN(REPORT),
	    "FILE", "where to write it (default: standard output)", .letter = 'o'),

	OWN(diff.since, "since", OPTION_STRING, IN(DIFF),
	    "SNAPSHOT", "show the changes since this, and not since the start"),
	OWN(diff.until, "until", OPTION_STRING, IN(DIFF),
	    "SNAPSHOT", "show the changes in this, in place of a sandbox"),
	OWN(diff.exclude, "exclude", OPTION_LIST, IN(DIFF),
	    "PATTERN", "leave this out, and all below it; may be repeated"),
	OWN(stat, "stat", OPTION_FLAG, IN(DIFF),
	    NULL, "count the lines and bytes of each change"),
	OWN(patch, "patch", OPTION_FLAG, IN(DIFF),
	    NULL, "print a patch for git apply; with --json, add each file's", .letter = 'p'),
	OWN(diff.export_directory, "export", OPTION_STRING, IN(DIFF),
	    "DIR", "also copy what was added or modified there"),
	OWN(diff.verbatim, "verbatim", OPTION_FLAG, IN(DIFF),
	    NULL, "keep all links and Git's files in a patch or an export"),
	OWN(diff.limit_bytes, "max-size", OPTION_SIZE, IN(DIFF),
	    "SIZE", "the most in an export, a patch or a list (default: 4G)", .is_limit = true),
	OWN(diff.timeout_ms, "timeout", OPTION_DURATION, IN(DIFF),
	    "TIME", "give a partial diff after this long (default: 10m)", .is_limit = true),

	OWN(image.if_older_than_ms, "if-older-than", OPTION_DURATION, FETCHES,
	    "TIME", "leave a younger image alone, such as 7d"),
	OWN(image.pull_base, "pull", OPTION_FLAG, IN(IMAGE_BUILD),
	    NULL, "pull the base image, even if it is here"),
	OWN(image.timeout_ms, "timeout", OPTION_DURATION, IN(IMAGE_BUILD),
	    "TIME", "fail if the steps take longer than this"),
	OWN(image.stall_timeout_ms, "stall-timeout", OPTION_DURATION, FETCHES,
	    "TIME", "give up on a registry that is silent this long (default: 20s)"),
	OWN(image.limit_bytes, "max-size", OPTION_SIZE, IN(IMAGE_IMPORT) | FETCHES,
	    "SIZE", "refuse an image that unpacks to more (default: 32G)"),
	OWN(quiet, "quiet", OPTION_FLAG, IN(IMAGE_BUILD),
	    NULL, "do not print the commands' output", .letter = 'q'),

	OWN(size_bytes, "size", OPTION_SIZE, IN(VOLUME_CREATE),
	    "SIZE", "its size, such as 10G; it takes space only as it fills"),
	OWN(signal, "signal", OPTION_STRING, IN(KILL),
	    "SIGNAL", "send this to its process group instead, such as TERM", .letter = 's'),
	OWN(follow, "follow", OPTION_FLAG, LOGS,
	    NULL, "keep printing for as long as the sandbox runs", .letter = 'f'),
	OWN(force, "force", OPTION_FLAG,
	    IN(RM) | IN(IMAGE_RM) | IN(VOLUME_RM) | IN(SNAPSHOT_RM) | IN(POOL_RM),
	    NULL, "ignore names that do not exist", .letter = 'f'),
	OWN(force, "force", OPTION_FLAG, IN(WAKE),
	    NULL, "wake it after a failed migration, if it does not run there", .letter = 'f'),
	OWN(disk_only, "disk-only", OPTION_FLAG, IN(SNAPSHOT_CREATE),
	    NULL, "save only its disk, so its clones boot; it may be stopped"),
	OWN(volumes, "volumes", OPTION_FLAG, IN(RM),
	    NULL, "remove its volumes too, unless another sandbox has them", .letter = 'v'),
	OWN(quiet, "quiet", OPTION_FLAG, LISTS,
	    NULL, "print only names", .letter = 'q'),
	OWN(json, "json", OPTION_FLAG,
	    LISTS | LOGS | IN(PS) | IN(INSPECT) | IN(IMAGE_INSPECT) | IN(STATS) | IN(DOCTOR) |
	    IN(DIFF) | IN(AUDIT_VERIFY), NULL, "print JSON"),
	OWN(show_env, "show-env", OPTION_FLAG, IN(INSPECT) | IN(LS) | IN(SNAPSHOT_LS),
	    NULL, "in JSON, give the values of variables and not only their names"),
	OWN(timings, "timings", OPTION_FLAG, IN(RUN),
	    NULL, "print how long each step of the run took"),
	OWN(config_files, "config", OPTION_LIST, UINT64_MAX,
	    "FILE", "read options from this YAML or JSON file first"),
	OWN(help, "help", OPTION_FLAG, UINT64_MAX,
	    NULL, "show this help", .letter = 'h'),
	{ 0 },
};
/* clang-format on */
