#include "quota.h"

#include <mntent.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"

#define PERIOD_US 100000
#define REMOVAL_TIMEOUT_MS 10000 /* The kernel's workers exit a little after their process. */
#define RETRY_MS 5
#define CANNOT "`--cpu-quota` cannot be enforced: "
#define ADVICE                                                                        \
	"; run as root, or under systemd-run --user --scope -p Delegate=yes, or set " \
	"VMM_CGROUP to a cgroup that has been delegated"

struct path {
	char text[PATH_MAX + NAME_MAX];
};

static struct path file_of(const char *cgroup, const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", cgroup, name);
	return path;
}

static bool lists_cpu(const char *cgroup, const char *name)
{
	char text[256], *rest;

	file_read_text(file_of(cgroup, name).text, text, sizeof(text));
	for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
		if (strcmp(word, "cpu") == 0)
			return true;
	return false;
}

/* Moving a process needs write access to cgroup.procs in the common ancestor of both cgroups. */
static bool prepare_parent(const char *cgroup)
{
	if (access(cgroup, W_OK) < 0 || access(file_of(cgroup, "cgroup.procs").text, W_OK) < 0)
		return false;
	return lists_cpu(cgroup, "cgroup.subtree_control") ||
	       file_write_text(file_of(cgroup, "cgroup.subtree_control").text, "+cpu") == 0;
}

static bool find_mount(char path[PATH_MAX])
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	path[0] = '\0';
	if (!table)
		return false;
	for (const struct mntent *entry; (entry = getmntent(table));)
		if (strcmp(entry->mnt_type, "cgroup2") == 0)
			snprintf(path, PATH_MAX, "%s", entry->mnt_dir);
	endmntent(table);
	return path[0];
}

static int find_parent(char path[PATH_MAX], struct error *err)
{
	char groups[2 * PATH_MAX] = "\n";

	if (!find_mount(path))
		return fail(err, CANNOT "this host has not mounted cgroup v2");
	size_t top = strlen(path);
	file_read_text("/proc/self/cgroup", groups + 1, sizeof(groups) - 1);
	const char *own = strstr(groups, "\n0::/");
	if (own) {
		own += strlen("\n0::");
		text_append(path, PATH_MAX, "%.*s", (int)strcspn(own, "\n"), own);
		text_cut_suffix(path, "/");
	}
	while (!prepare_parent(path)) {
		if (strlen(path) <= top)
			return fail(err, CANNOT "no cgroup of ours has the cpu controller" ADVICE);
		*strrchr(path, '/') = '\0';
	}
	return 0;
}

int quota_choose(const char *id, char path[PATH_MAX], struct error *err)
{
	const char *named = getenv("VMM_CGROUP");

	if (named && named[0] && (!realpath(named, path) || !prepare_parent(path)))
		return fail(err,
			    CANNOT
			    "VMM_CGROUP, %s, is no cgroup of ours that has the cpu controller",
			    named);
	if ((!named || !named[0]) && find_parent(path, err) < 0)
		return -1;
	return text_append(path, PATH_MAX, "/vmm-%s", id)
		       ? 0
		       : fail(err, CANNOT "the cgroup's path is too long");
}

/* A cgroup with both processes and a controller for its children can have only threaded ones. */
static int make_usable(const char *path)
{
	char type[32];

	if (mkdir(path, 0755) < 0)
		return errno == EEXIST ? 0 : -1;
	file_read_text(file_of(path, "cgroup.type").text, type, sizeof(type));
	return strstr(type, "invalid")
		       ? file_write_text(file_of(path, "cgroup.type").text, "threaded")
		       : 0;
}

int quota_set(const char *path, uint64_t percent, struct error *err)
{
	char quota[48] = "max";

	if (percent)
		snprintf(quota, sizeof(quota), "%lu %d", percent * PERIOD_US / 100, PERIOD_US);
	if (make_usable(path) < 0 || file_write_text(file_of(path, "cpu.max").text, quota) < 0)
		return fail_errno(err, CANNOT "cannot set cpu.max in %s", path);
	return 0;
}

int quota_enter(const char *path, pid_t pid, struct error *err)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", pid);
	if (file_write_text(file_of(path, "cgroup.procs").text, number) < 0)
		return fail_errno(err, CANNOT "cannot move the monitor into %s", path);
	return 0;
}

int quota_remove(const char *path, struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(REMOVAL_TIMEOUT_MS);

	while (rmdir(path) < 0 && errno != ENOENT) {
		if (errno != EBUSY || clock_now_ns() >= deadline_ns)
			return fail_errno(err, "cannot remove the cgroup %s", path);
		poll(NULL, 0, RETRY_MS);
	}
	return 0;
}
