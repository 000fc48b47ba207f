/*
 * The options of a sandbox, each declared once. From these rows follow the CLI's flags, help,
 * manual and completion, the configuration file, defaults and bounds, what an update may change,
 * requests, the record, the log, `vmm inspect`, the names in messages, and the Python binding.
 *
 * To add an option, put a member at the end of its struct in vmm.h, add a row here, and write the
 * code that acts on it. Then refresh Python's copy of the table:
 *
 *     build/obj/vmm/cli/describe python >sdk/python/vmm/_options.py
 *
 * A member's name is also its name in stored records and in requests, so it never changes. The
 * order of the rows is only that of the help, and of Python's parameters, where the image must be
 * first.
 */
#pragma once

#include "clock.h"
#include "option_spec.h"

/* Where an option may be given. */
enum option_use {
	FOR_RUN = 1 << 0,
	FOR_CREATE = 1 << 1, /* This includes Python's Sandbox. */
	FOR_UPDATE = 1 << 2,
	FOR_FORK = 1 << 3,
	FOR_EXEC = 1 << 4,
	FOR_BUILD = 1 << 5,
	FOR_SERVE = 1 << 6,
	FOR_MCP = 1 << 7,
	FOR_OCI = 1 << 8, /* vmm-oci takes it from the operator's defaults as it is. */
	FOR_POOL = 1 << 9,
	FOR_CLAIM = 1 << 10, /* It can still be given to a sandbox that comes from a pool. */

	FOR_NEW = FOR_RUN | FOR_CREATE,
	FOR_MACHINE = FOR_NEW | FOR_POOL, /* A pool fixes it for all its sandboxes. */
	/* These two can change in a running sandbox. Only the second can have a pool's default. */
	FOR_OWN_LIFE = FOR_NEW | FOR_CLAIM | FOR_UPDATE | FOR_FORK,
	FOR_LIFE = FOR_OWN_LIFE | FOR_POOL,
	FOR_SERVERS = FOR_SERVE | FOR_MCP,
	FOR_COMMANDS = FOR_NEW | FOR_POOL | FOR_FORK | FOR_EXEC | FOR_SERVERS,
};

#define OPTION_MAX_DURATION_MS (MS_PER_S * 86400 * 365 * 100)
#define OPTION_MAX_PIDS 4194304 /* This is PID_MAX_LIMIT in Linux. */

/*
 * Each row is ROW(x, MEMBER, FLAG, TYPE, USES, ...), where the rest initializes a struct
 * option_spec from its `value_name` on. Whoever expands a list supplies ROW, and an X to be passed
 * to it.
 */
/* clang-format off */

/* The members of struct vmm_config that a sandbox's record keeps. */
#define STORED_CONFIG_OPTIONS(ROW, x) \
	ROW(x, image, "image", OPTION_STRING, FOR_MACHINE | FOR_SERVERS, \
	    "IMAGE", "an image to boot; it is pulled if it is missing"), \
	ROW(x, rootfs, "rootfs", OPTION_STRING, FOR_MACHINE | FOR_SERVERS, \
	    "FILE", "a raw disk image to boot; it is never written"), \
	ROW(x, from, "from", OPTION_STRING, FOR_MACHINE | FOR_SERVERS, \
	    "SNAPSHOT", "a snapshot to start from; its network is not inherited", \
	    .keyword = "snapshot"), \
	ROW(x, pool, "pool", OPTION_STRING, FOR_NEW | FOR_CLAIM | FOR_SERVE, \
	    "POOL", "take a sandbox that has started already; see vmm pool create"), \
	ROW(x, kernel, "kernel", OPTION_STRING, \
	    FOR_MACHINE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "FILE|full", "a vmlinux or bzImage, or ours with Docker, FUSE and modules"), \
	ROW(x, initrd, "initrd", OPTION_STRING, FOR_MACHINE | FOR_MCP | FOR_OCI, \
	    "FILE", "an initramfs: the kernel's modules, or the root itself"), \
	ROW(x, append, "append", OPTION_STRING, FOR_MACHINE | FOR_SERVERS | FOR_OCI, \
	    "TEXT", "add this to the kernel's command line"), \
	ROW(x, boot, "boot", OPTION_STRING, \
	    FOR_MACHINE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "cached|full", "resume our kernel from a cache (default), or boot it"), \
	ROW(x, init, "init", OPTION_FLAG, FOR_MACHINE | FOR_MCP, \
	    NULL, "boot the root's own init, such as systemd, and wait for it"), \
	ROW(x, cloud_init, "cloud-init", OPTION_DOCUMENT, FOR_NEW, \
	    "FILE", "like --init, and have cloud-init apply this #cloud-config"), \
	ROW(x, entrypoint, "entrypoint", OPTION_STRING, FOR_RUN | FOR_CLAIM, \
	    "PROGRAM", "replace the image's entry point and command; '' is none"), \
	ROW(x, cpus, "cpus", OPTION_COUNT, \
	    FOR_MACHINE | FOR_UPDATE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "N", "the number of vCPUs, up to 32 (default: 1)", .default_value = 1, .least = 1), \
	ROW(x, memory_bytes, "memory", OPTION_MEMORY, \
	    FOR_MACHINE | FOR_UPDATE | FOR_SERVERS | FOR_OCI, \
	    "SIZE", "the guest's memory, at least 64M (default: 512M)", .letter = 'm', \
	    .default_value = 512 * MIB, .least = 1), \
	ROW(x, name, "name", OPTION_STRING, FOR_NEW | FOR_CLAIM | FOR_MCP, \
	    "NAME", "the sandbox's name"), \
	ROW(x, labels, "label", OPTION_PAIRS, FOR_LIFE | FOR_SERVERS, \
	    "KEY=VALUE", "a label to find it by; may be repeated", .letter = 'l', \
	    .keyword = "labels"), \
	\
	ROW(x, disk_bytes, "disk-size", OPTION_SIZE, \
	    FOR_MACHINE | FOR_UPDATE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "SIZE", "grow the root's file system to this (an image: 8G more)", .least = 1), \
	ROW(x, read_only, "read-only", OPTION_FLAG, FOR_MACHINE | FOR_SERVERS, \
	    NULL, "a root that cannot be written, with /tmp and /run in memory"), \
	ROW(x, disks, "disk", OPTION_LIST, FOR_MACHINE, \
	    "FILE[:ro]", "another disk, written in place; may be repeated", .keyword = "disks"), \
	ROW(x, volumes, "volume", OPTION_LIST, FOR_MACHINE, \
	    "NAME:PATH[:ro]", "mount a volume; may be repeated", .letter = 'v', \
	    .keyword = "volumes"), \
	ROW(x, copy_in, "copy-in", OPTION_LIST, FOR_NEW | FOR_CLAIM | FOR_MCP, \
	    "HOST:GUEST", "copy a file or a tree in first; may be repeated"), \
	ROW(x, copy_out, "copy-out", OPTION_LIST, FOR_RUN | FOR_CLAIM, \
	    "GUEST:HOST", "copy a file or a tree out after CMD; may be repeated"), \
	ROW(x, copy_limit_bytes, "copy-limit", OPTION_SIZE, FOR_RUN | FOR_CLAIM, \
	    "SIZE", "the most that one copy may bring out (default: 4G)", .is_limit = true), \
	\
	ROW(x, allow, "allow", OPTION_LIST, FOR_LIFE | FOR_BUILD | FOR_MCP, \
	    "HOST[:PORTS]", "allow a name, *.suffix, address, range or public; may be repeated"), \
	ROW(x, deny, "deny", OPTION_LIST, FOR_LIFE | FOR_BUILD | FOR_MCP, \
	    "HOST[:PORTS]", "refuse this, even if it is allowed; may be repeated"), \
	ROW(x, ceiling, "", OPTION_LIST, FOR_OWN_LIFE, NULL), \
	ROW(x, secrets, "secret", OPTION_LIST, FOR_LIFE | FOR_BUILD | FOR_MCP, \
	    "VARIABLE@HOST", "send HOST this variable's value, which the guest never has", \
	    .keyword = "secrets"), \
	ROW(x, publish, "publish", OPTION_LIST, FOR_OWN_LIFE, \
	    "HOST:GUEST", "publish a TCP port, on 127.0.0.1 unless ADDRESS: comes first", \
	    .letter = 'p'), \
	ROW(x, network, "network", OPTION_STRING, FOR_LIFE | FOR_BUILD | FOR_MCP, \
	    "NAME", "reach the other sandboxes on this network by their names"), \
	ROW(x, tap, "tap", OPTION_STRING, FOR_NEW | FOR_BUILD, \
	    "NAME", "put eth0 on this TAP interface instead, with no rules or log"), \
	ROW(x, ip, "ip", OPTION_STRING, FOR_NEW | FOR_BUILD, \
	    "ADDRESS/LENGTH", "the guest's IPv4 address on the TAP interface"), \
	ROW(x, gateway, "gateway", OPTION_STRING, FOR_NEW | FOR_BUILD, \
	    "ADDRESS", "the guest's default route on the TAP interface"), \
	ROW(x, vsock, "vsock", OPTION_STRING, FOR_NEW, \
	    "SOCKET", "make a Unix socket for vsock connections"), \
	\
	ROW(x, ttl_ms, "ttl", OPTION_DURATION, FOR_LIFE | FOR_MCP, \
	    "TIME", "remove the sandbox this long from now", .is_limit = true, \
	    .least = 1, .most = OPTION_MAX_DURATION_MS), \
	ROW(x, idle_ms, "idle", OPTION_DURATION, \
	    FOR_CREATE | FOR_POOL | FOR_CLAIM | FOR_UPDATE | FOR_FORK, \
	    "TIME", "sleep after this long with no command, traffic or load", .is_limit = true, \
	    .least = 1, .most = OPTION_MAX_DURATION_MS), \
	ROW(x, cpu_quota_percent, "cpu-quota", OPTION_CPUS, FOR_LIFE | FOR_SERVERS, \
	    "CPUS", "the host CPU time that it may use, such as 0.5 or 50%", .is_limit = true, \
	    .least = 1, .most = 100000), \
	ROW(x, disk_bytes_per_s, "disk-rate", OPTION_RATE, FOR_LIFE | FOR_SERVERS | FOR_OCI, \
	    "SIZE", "bytes a second for all its disks, such as 50M", .is_limit = true, \
	    .least = KIB, .most = 1024 * GIB), \
	ROW(x, net_bytes_per_s, "net-rate", OPTION_RATE, FOR_LIFE | FOR_SERVERS | FOR_OCI, \
	    "SIZE", "bytes a second on its network, each way", .is_limit = true, \
	    .least = KIB, .most = 1024 * GIB), \
	ROW(x, pids, "pids", OPTION_COUNT, FOR_LIFE | FOR_SERVERS, \
	    "N", "the most processes; the guest enforces this itself", .is_limit = true, \
	    .least = 1, .most = OPTION_MAX_PIDS), \
	ROW(x, log_bytes, "log-size", OPTION_SIZE, FOR_LIFE | FOR_SERVERS | FOR_OCI, \
	    "SIZE", "stop logging the guest's events at this size (default: 32M)", \
	    .is_limit = true, .default_value = 32 * MIB, .least = 1), \
	ROW(x, boot_timeout_ms, "boot-timeout", OPTION_DURATION, \
	    FOR_LIFE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "TIME", "fail if no command can start by then (default: 2m)", \
	    .default_value = 120 * MS_PER_S, .least = 1), \
	ROW(x, agent_timeout_ms, "agent-timeout", OPTION_DURATION, \
	    FOR_LIFE | FOR_BUILD | FOR_SERVERS, \
	    "TIME", "end a guest that is silent this long (default: 30s)", .is_limit = true, \
	    .default_value = 30 * MS_PER_S, .least = 1), \
	ROW(x, jail, "jail", OPTION_JAIL, \
	    FOR_MACHINE | FOR_BUILD | FOR_SERVERS | FOR_OCI, \
	    "best|strict", "if the host lacks a layer of the jail: warn (default), or fail", \
	    .keyword = "strict_jail"), \
	\
	ROW(x, evidence, "evidence", OPTION_STRING, FOR_RUN | FOR_CLAIM, \
	    "DIR", "leave the diff, the log and the report there"), \
	ROW(x, audit_sinks, "audit-sink", OPTION_LIST, FOR_NEW | FOR_CLAIM | FOR_SERVERS, \
	    "URL", "copy the log to file:PATH, unix:PATH or syslog; may be repeated", \
	    .keyword = "audit_sinks")

/* The members of struct vmm_config that only a request carries. */
#define UNSTORED_CONFIG_OPTIONS(ROW, x) \
	ROW(x, host_environment, "", OPTION_PAIRS, FOR_OWN_LIFE, NULL), \
	ROW(x, copy_verbatim, "verbatim", OPTION_FLAG, FOR_RUN | FOR_CLAIM, \
	    NULL, "copy out links and Git's control files as the guest has them")

/* The members of struct vmm_command that a record keeps, as the defaults for its commands. */
#define STORED_COMMAND_OPTIONS(ROW, x) \
	ROW(x, environment, "env", OPTION_PAIRS, FOR_COMMANDS, \
	    "NAME[=VALUE]", "set a variable, or pass on one of yours; may be repeated", \
	    .letter = 'e'), \
	ROW(x, directory, "workdir", OPTION_STRING, FOR_COMMANDS, \
	    "DIR", "where CMD starts (default: the image's, or /)", .letter = 'w', \
	    .keyword = "cwd"), \
	ROW(x, user, "user", OPTION_STRING, FOR_COMMANDS, \
	    "USER[:GROUP]", "the user in the guest (default: the image's user, or root)", \
	    .letter = 'u'), \
	ROW(x, output_bytes, "max-output", OPTION_SIZE, FOR_COMMANDS, \
	    "SIZE", "kill CMD if it writes more than this", .is_limit = true)

/* The members of struct vmm_command that apply to one command only. */
#define UNSTORED_COMMAND_OPTIONS(ROW, x) \
	ROW(x, timeout_ms, "timeout", OPTION_DURATION, FOR_EXEC, \
	    "TIME", "kill all its processes after this long, such as 30s or 5m"), \
	ROW(x, arguments, "", OPTION_LIST, 0, NULL), \
	ROW(x, rows, "", OPTION_COUNT, 0, NULL), \
	ROW(x, columns, "", OPTION_COUNT, 0, NULL), \
	ROW(x, keep_input, "", OPTION_FLAG, 0, NULL), \
	ROW(x, attributes, "", OPTION_LIST, 0, NULL)

/* Gives the initializers of a row's struct option_spec, except those that depend on its table. */
#define OPTION_SPEC(the_member, flag, the_type, the_uses, ...) \
	.member = #the_member, .name = (flag), .type = (the_type), .uses = (the_uses), \
	.value_name = __VA_ARGS__
/* clang-format on */
