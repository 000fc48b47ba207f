/* Drivers, for kernels that have them as modules. The root may have no modprobe. */
#include <fcntl.h>
#include <limits.h>
#include <linux/module.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "text.h"

#define MAX_DEPENDENCIES 32

static const struct driver {
	const char *module, *sign; /* `sign` appears under /sys/bus once the driver is loaded. */
	unsigned needs;
} drivers[] = {
	{ "virtio_mmio", "platform/drivers/virtio-mmio",
	  DRIVER_FOR_DISKS | DRIVER_FOR_VSOCK | DRIVER_FOR_NETWORK },
	{ "virtio_blk", "virtio/drivers/virtio_blk", DRIVER_FOR_DISKS },
	{ "vmw_vsock_virtio_transport", "virtio/drivers/vmw_vsock_virtio_transport",
	  DRIVER_FOR_VSOCK },
	{ "virtio_net", "virtio/drivers/virtio_net", DRIVER_FOR_NETWORK },
	{ "virtio-rng", "virtio/drivers/virtio_rng", DRIVER_OPTIONAL },
	{ "virtio_balloon", "virtio/drivers/virtio_balloon", DRIVER_OPTIONAL },
};

/* A line of modules.dep is "path/name.ko[.xz]: dependency dependency...". */
static bool describes(const char *line, const char *name)
{
	const char *slash = memrchr(line, '/', strcspn(line, ":"));
	const char *rest = text_after(slash ? slash + 1 : line, name);

	return rest && text_after(rest, ".ko");
}

static int insert(int directory, const char *path, struct error *err)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	const char *suffix = strrchr(path, '.');
	int flags = suffix && strcmp(suffix, ".ko") != 0 ? MODULE_INIT_COMPRESSED_FILE : 0;

	if (fd < 0 || (syscall(SYS_finit_module, fd, "", flags) < 0 && errno != EEXIST))
		return fail_errno(err, "cannot load %s", path);
	return 0;
}

/* Each module on the line may need those after it. */
static int insert_line(int directory, char *line, struct error *err)
{
	char *paths[1 + MAX_DEPENDENCIES], *rest;
	size_t count = 0;

	for (char *path = strtok_r(line, ": \n", &rest); path && count < ARRAY_LEN(paths);
	     path = strtok_r(NULL, ": \n", &rest))
		paths[count++] = path;
	while (count)
		if (insert(directory, paths[--count], err) < 0)
			return -1;
	return 0;
}

int module_load(const char *root, const char *name, struct error *err)
{
	struct utsname kernel;
	char path[PATH_MAX];
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	uname(&kernel);
	snprintf(path, sizeof(path), "%s/lib/modules/%s", root, kernel.release);
	AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
	text_append(path, sizeof(path), "/modules.dep");
	AUTO_FCLOSE FILE *index = fopen(path, "re");
	while (index && getline(&line, &capacity, index) > 0)
		if (describes(line, name))
			return insert_line(directory, line, err);
	return fail(err, "not in /lib/modules/%s", kernel.release);
}

int drivers_load(unsigned needs, struct error *err)
{
	char missing[256] = "", sign[128];
	struct error cause, ignored;

	FOR_EACH (driver, drivers) {
		bool needed = driver->needs & needs;

		snprintf(sign, sizeof(sign), "/sys/bus/%s", driver->sign);
		if (access(sign, F_OK) < 0 &&
		    module_load("", driver->module, needed ? &cause : &ignored) < 0 && needed)
			text_append(missing, sizeof(missing), "%s%s", missing[0] ? " and " : "",
				    driver->module);
	}
	if (!missing[0])
		return 0;
	return fail(err, "the kernel lacks %s (%s); give its modules with --initrd%s", missing,
		    cause.text, needs & DRIVER_FOR_DISKS ? "" : " or on the root");
}
