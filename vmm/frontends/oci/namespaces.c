/*
 * Checks and enters a container's namespaces. A guest has its own kernel, so the network is the
 * only one that it can use.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"
#include "spec.h"

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int check_path(struct bundle *bundle, const char *type, const char *path, pid_t pod_shim,
		      struct error *err)
{
	bool is_network = strcmp(type, "network") == 0;
	char pods[32];

	snprintf(pods, sizeof(pods), "/proc/%d/ns/", pod_shim);
	if (is_network &&
	    (is_same_file(path, "/proc/self/ns/net") || is_same_file(path, "/proc/1/ns/net")))
		return fail(err, "is the host's network, which a guest cannot share");
	if (is_network)
		bundle->network = path;
	if ((pod_shim && text_after(path, pods)) || (is_network && !text_after(path, "/proc/")) ||
	    (bundle->pod && (!strcmp(type, "ipc") || !strcmp(type, "uts"))))
		return 0;
	return fail(err, "would share the %s namespace %s, and a guest has a kernel of its own",
		    type, path);
}

int namespaces_read(struct bundle *bundle, pid_t pod_shim, struct error *err)
{
	static const char *const needed[] = { "pid", "network", "ipc", "uts", "mount" };
	json_t *list, *namespace;
	unsigned found = 0;
	size_t i;

	if (member_objects(json_object_get(bundle->spec, "linux"), "namespaces", &list, err) < 0)
		return -1;
	json_array_foreach (list, i, namespace) {
		const char *type, *path = "";
		unsigned kind = 0;

		if (member_needed_text(namespace, "type", &type, err) < 0 ||
		    member_text(namespace, "path", &path, err) < 0)
			return fail_within(err, "namespaces[%zu].", i);
		FOR_EACH (name, needed)
			kind |= strcmp(type, *name) == 0 ? (unsigned)BIT(name - needed) : 0;
		found |= kind;
		if (!kind && strcmp(type, "cgroup") != 0 && strcmp(type, "time") != 0)
			return fail(err, "namespaces[%zu].type is %.40s, which a guest cannot have",
				    i, type);
		if (path[0] && check_path(bundle, type, path, pod_shim, err) < 0)
			return fail_within(err, "namespaces[%zu] ", i);
	}
	FOR_EACH (name, needed)
		if (!(found & BIT(name - needed)))
			return fail(err,
				    "namespaces has no %s, which asks for the host's, and a guest "
				    "has a "
				    "kernel of its own",
				    *name);
	return 0;
}

/*
 * A pause container needs IPC and UTS namespaces too, since the manager refers to them by its pid.
 */
int namespaces_enter(const struct bundle *bundle, struct error *err)
{
	AUTO_CLOSE int network = bundle->network ? open(bundle->network, O_RDONLY | O_CLOEXEC) : -1;

	if (bundle->network && (network < 0 || setns(network, CLONE_NEWNET) < 0))
		return fail_errno(err, "cannot enter the network namespace %s", bundle->network);
	if (unshare((bundle->network ? 0 : CLONE_NEWNET) |
		    (bundle->is_pod ? CLONE_NEWIPC | CLONE_NEWUTS : 0)) < 0)
		return fail_errno(err, "cannot make the container's namespaces, which takes root");
	return 0;
}
