/*
 * A container's cgroup, in cgroup v2 only. With --systemd-cgroup it is a scope, which systemd
 * removes.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "host.h"
#include "program.h"

#define TOP "/sys/fs/cgroup"
/* Added to the memory limit, for our own processes and the page cache of the disk. */
#define ALLOWANCE_BYTES (64 * MIB)
#define REMOVAL_TIMEOUT_MS 10000
#define RETRY_MS 2

/* systemd makes a scope only around a process, so a shell holds it open until we are in. */
static const char *const scope_args[] = { "--scope",
					  "--quiet",
					  "--collect",
					  "-pDelegate=yes",
					  "/bin/sh",
					  "-c",
					  "grep ^0:: /proc/self/cgroup; read -r end",
					  NULL };

static int write_in(const char *cgroup, const char *name, const char *text)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup, name);
	return file_write_text(path, text);
}

static void pass_controllers_down(const char *cgroup)
{
	static const char *const controllers[] = { "+cpu", "+cpuset", "+io", "+memory", "+pids" };

	if (write_in(cgroup, "cgroup.subtree_control", "+cpu +cpuset +io +memory +pids") < 0)
		FOR_EACH (controller, controllers)
			write_in(cgroup, "cgroup.subtree_control", *controller);
}

static int make_by_hand(struct container *container, const char *given, char path[PATH_MAX],
			struct error *err)
{
	AUTO_FREE char *copy = strdup(given);
	char *rest = copy;

	for (const char *part; (part = strsep(&rest, "/"));) {
		if (strcmp(part, "..") == 0)
			return fail(err, "has .. in it");
		if (!part[0] || strcmp(part, ".") == 0)
			continue;
		pass_controllers_down(path);
		text_append(path, PATH_MAX, "/%s", part);
		bool is_last = !rest || !rest[strspn(rest, "/")];
		if (is_last && access(path, F_OK) < 0 &&
		    state_update(container, json_pack("{ss}", "madeCgroup", path), err) < 0)
			return -1;
		if (mkdir(path, 0755) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot be made");
	}
	return strcmp(path, TOP) == 0 ? fail(err, "is the root") : 0;
}

/* Shares are from 2 to 262,144, and weights from 1 to 10,000. */
static uint64_t weight_of(const struct limits *limits)
{
	return 1 + (MIN(MAX(limits->shares, 2), 262144) - 2) * 9999 / 262142;
}

static uint64_t memory_of(const struct limits *limits)
{
	return MAX(limits->memory_bytes, LEAST_MEMORY_BYTES) + ALLOWANCE_BYTES;
}

static int limit_by_hand(const char *cgroup, const struct limits *limits, struct error *err)
{
	char quota[48], weight[24], memory[24];
	const struct {
		const char *name, *value;
	} files[] = { { "cpu.max", limits->quota_us ? quota : NULL },
		      { "cpu.weight", limits->shares ? weight : NULL },
		      { "cpuset.cpus", limits->cpus },
		      { "cpuset.mems", limits->nodes },
		      { "memory.max", limits->memory_bytes ? memory : NULL } };

	snprintf(quota, sizeof(quota), "%lu %lu", limits->quota_us, limits->period_us);
	snprintf(weight, sizeof(weight), "%lu", weight_of(limits));
	snprintf(memory, sizeof(memory), "%lu", memory_of(limits));
	FOR_EACH (file, files)
		if (file->value && file->value[0] && write_in(cgroup, file->name, file->value) < 0)
			return fail_errno(err, "cannot have %s set to %s, for linux.resources",
					  file->name, file->value);
	return 0;
}

/* systemd has to know the limits, since at a reload it undoes what others have written. */
static int describe_scope(const char *given, const struct limits *limits, struct texts *args,
			  struct error *err)
{
	const char *prefix = strchr(given, ':'), *name = prefix ? strchr(prefix + 1, ':') : NULL;

	if (!name)
		return fail(err, "is not SLICE:PREFIX:NAME, as --systemd-cgroup needs");
	int result = texts_add(args, err, "systemd-run");
	result |= texts_add(args, err, "--slice=%.*s",
			    prefix == given ? NAME_MAX : (int)(prefix - given),
			    prefix == given ? "system.slice" : given);
	result |= texts_add(args, err, "--unit=%.*s-%s.scope", (int)(name - prefix - 1), prefix + 1,
			    name + 1);
	if (limits->quota_us)
		result |= texts_add(args, err, "-pCPUQuota=%.2f%%",
				    100.0 * (double)limits->quota_us / (double)limits->period_us);
	if (limits->shares)
		result |= texts_add(args, err, "-pCPUWeight=%lu", weight_of(limits));
	if (limits->memory_bytes)
		result |= texts_add(args, err, "-pMemoryMax=%lu", memory_of(limits));
	result |= texts_add(args, err, "-pAllowedCPUs=%s", limits->cpus ?: "");
	result |= texts_add(args, err, "-pAllowedMemoryNodes=%s", limits->nodes ?: "");
	return result | texts_add_all(args, scope_args, err);
}

/* Returns a socket. The shell that holds the scope open exits when that is closed. */
static int make_scope(const struct bundle *bundle, char path[PATH_MAX], int *holder,
		      struct error *err)
{
	AUTO_FREE_TEXTS struct texts args = { 0 };
	char said[PATH_MAX] = "";
	int ends[2];

	if (describe_scope(bundle->cgroup, &bundle->limits, &args, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "needs a socket");
	AUTO_CLOSE int ours = ends[0];
	*holder = program_start(
		&(struct program){ args.items, .fds = { ends[1], ends[1], ends[1] }, 3 });
	fd_close(&ends[1]);
	if (*holder < 0)
		return fail_errno(err, "needs systemd-run");
	(void)!read(ours, said, sizeof(said) - 1);
	*strchrnul(said, '\n') = '\0';
	if (!text_after(said, "0::/"))
		return fail(err, "cannot be made by systemd: %s", said);
	text_append(path, PATH_MAX, "%s", text_after(said, "0::"));
	return fd_take(&ours);
}

int cgroup_enter(const struct container *container, struct error *err)
{
	const char *path = state_text(container, "cgroup");

	return path && write_in(path, "cgroup.procs", "0") < 0
		       ? fail_errno(err, "cannot enter the cgroup %s", path)
		       : 0;
}

int cgroup_join(struct container *container, const struct bundle *bundle, bool by_systemd,
		struct error *err)
{
	char path[PATH_MAX] = TOP;
	AUTO_CLOSE int hold = -1, holder = -1;
	struct statfs system;

	if (!bundle->cgroup || !bundle->cgroup[0])
		return 0;
	if (statfs(TOP, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC)
		return fail(err, "linux.cgroupsPath needs cgroup v2 on " TOP);
	if (by_systemd ? (hold = make_scope(bundle, path, &holder, err)) < 0
		       : make_by_hand(container, bundle->cgroup, path, err) < 0 ||
				 limit_by_hand(path, &bundle->limits, err) < 0)
		return fail_within(err, "linux.cgroupsPath, %s, ", bundle->cgroup);
	int result = state_update(container, json_pack("{ss}", "cgroup", path), err)
			     ?: cgroup_enter(container, err);
	fd_close(&hold);
	program_reap(&holder);
	return result;
}

json_t *cgroup_list(const struct container *container)
{
	char path[PATH_MAX], line[32];

	snprintf(path, sizeof(path), "%s/cgroup.procs", state_text(container, "cgroup") ?: "");
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	json_t *pids = json_array();
	while (file && fgets(line, sizeof(line), file))
		json_array_append_new(pids, json_integer(strtol(line, NULL, 10)));
	return pids;
}

/* KVM's kernel threads leave the cgroup a little after the monitor does, so this retries. */
int cgroup_remove(const struct container *container, struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(REMOVAL_TIMEOUT_MS);
	const char *path = state_text(container, "madeCgroup");

	while (path && rmdir(path) < 0 && errno != ENOENT) {
		if (errno != EBUSY || !clock_left_ns(deadline_ns))
			return fail_errno(err, "cannot remove the cgroup %s", path);
		write_in(path, "cgroup.kill", "1");
		poll(NULL, 0, RETRY_MS);
	}
	return 0;
}
