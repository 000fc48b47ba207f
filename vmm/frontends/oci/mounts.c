/*
 * Reads a container's mounts. A guest shares no directory with its host, so each mount is made in
 * the guest, copied in, or refused.
 */
#include <fnmatch.h>
#include <sys/stat.h>

#include "spec.h"

/* The guest's kernel has these already. */
static const char *const own_types[] = { "proc", "sysfs", "devpts", "mqueue", "cgroup", "cgroup2" };

/* A manager makes these for the one container, and does not read them again. */
static const char *const managers_files[] = { "/etc/hosts", "/etc/hostname", RESOLVER,
					      "/run/.containerenv" };

static bool is_among(const char *text, const char *const *list, size_t count)
{
	while (count--)
		if (strcmp(list[count], text) == 0)
			return true;
	return false;
}

static bool matches(const char *pattern, const char *path)
{
	return fnmatch(pattern, path, 0) == 0;
}

struct request {
	const char *type, *source;
	bool is_bind;
	char memory_options[256];
	struct vmm_mount mount;
};

static int read_options(const json_t *object, struct request *request, struct error *err)
{
	static const struct {
		const char *on, *off;
		uint64_t flag;
	} switches[] = { { "ro", "rw", VMM_MOUNT_READ_ONLY },
			 { "rro", "rrw", VMM_MOUNT_READ_ONLY },
			 { "noexec", "exec", VMM_MOUNT_NO_EXEC },
			 { "nosuid", "suid", VMM_MOUNT_NO_SUID } };
	AUTO_FREE_TEXTS struct texts options = { 0 };
	char *kept = request->memory_options;

	if (member_texts(object, "options", &options, err) < 0)
		return -1;
	request->is_bind = strcmp(request->type, "bind") == 0;
	FOR_EACH_TEXT (option, options.items) {
		FOR_EACH (one, switches) {
			if (strcmp(*option, one->on) == 0)
				request->mount.flags |= one->flag;
			else if (strcmp(*option, one->off) == 0)
				request->mount.flags &= ~one->flag;
		}
		request->is_bind |= strcmp(*option, "bind") == 0 || strcmp(*option, "rbind") == 0;
		if (strchr(*option, '=') && !strstr(*option, "context=") &&
		    !text_append(kept, sizeof(request->memory_options), "%s%s", kept[0] ? "," : "",
				 *option))
			return fail(err, "options are too long");
	}
	return 0;
}

/* Returns 1 if the guest is to get it. */
static int check_bind(struct bundle *bundle, struct request *request, struct error *err)
{
	struct vmm_mount *mount = &request->mount;
	const char *source = mount->source = request->source, *path = mount->path;
	struct stat status;

	if (stat(source, &status) < 0)
		return fail_errno(err, "source, %s, cannot be read", source);
	if (strcmp(path, "/dev/shm") == 0 && !strstr(source, "kubernetes.io~") &&
	    strcmp(source, path) != 0)
		return 0;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return fail(err, "source, %s, is a socket or a device, which no guest can share",
			    source);
	if (strcmp(path, RESOLVER) == 0)
		bundle->resolver = source;
	if (mount->flags & VMM_MOUNT_READ_ONLY ||
	    is_among(path, managers_files, ARRAY_LEN(managers_files)) ||
	    matches("*/userdata/run/secrets", source) ||
	    matches("*/io.containerd.*/containers/*/volumes/*", source))
		return 1;
	if (matches("*/volumes/kubernetes.io~empty-dir/*", source)) {
		mount->flags |= VMM_MOUNT_EMPTY;
		return 1;
	}
	if (S_ISREG(status.st_mode) && (strcmp(path, "/dev/termination-log") == 0 ||
					matches("*/pods/*/containers/*/*", source))) {
		bundle->termination_log = path;
		bundle->termination_log_file = source;
		return 1;
	}
	return fail(
		err,
		"source, %s, would be writable at %s, and a guest shares nothing with its host; "
		"make it read-only, which copies it in, or use an emptyDir or a tmpfs",
		source, path);
}

static int read_mount(struct bundle *bundle, const json_t *object, struct error *err)
{
	struct request request = { "", "", .mount.size = sizeof(request.mount) };
	struct vmm_mount *mount = &request.mount;

	if (member_needed_text(object, "destination", &mount->path, err) < 0 ||
	    member_text(object, "type", &request.type, err) < 0 ||
	    member_text(object, "source", &request.source, err) < 0 ||
	    read_options(object, &request, err) < 0)
		return -1;
	if (mount->path[0] != '/' || !mount->path[strspn(mount->path, "/.")])
		return fail(err, "destination must be an absolute path below the root");
	if (!request.is_bind && (is_among(request.type, own_types, ARRAY_LEN(own_types)) ||
				 strcmp(mount->path, "/dev") == 0))
		return 0;
	if (!request.is_bind && strcmp(request.type, "tmpfs") != 0)
		return fail(err, "type is '%.40s', and a guest can have only tmpfs and bind",
			    request.type);
	int result = request.is_bind ? check_bind(bundle, &request, err) : 1;
	mount->options = request.is_bind ? NULL : strdup(request.memory_options);
	if (result > 0)
		bundle->mounts[bundle->mount_count++] = *mount;
	return MIN(result, 0);
}

int mounts_read(struct bundle *bundle, struct error *err)
{
	json_t *list, *object;
	size_t i;

	if (member_objects(bundle->spec, "mounts", &list, err) < 0)
		return -1;
	if (!(bundle->mounts = calloc(json_array_size(list) + 1, sizeof(*bundle->mounts))))
		return fail(err, "out of memory");
	json_array_foreach (list, i, object)
		if (read_mount(bundle, object, err) < 0)
			return fail_within(err, "mounts[%zu].", i);
	return 0;
}
