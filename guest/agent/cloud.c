#include "cloud.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "setup.h"
#include "tool.h"
#include "tree.h"
#include "wire.h"

/* The root has its size already, and an image may lack the tools for that, or any locale. */
#define VENDOR_DATA "#cloud-config\nresize_rootfs: false\ngrowpart: {mode: 'off'}\nlocale: false\n"

static int put(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

int cloud_seed(struct error *err)
{
	const char *user_data = parameters_part(WIRE_PART_USER_DATA).iov_base;
	char meta_data[128];

	if (!user_data)
		return 0;
	if (!tool_exists("cloud-init"))
		return fail(
			err,
			"--cloud-init needs an image that has cloud-init, and this one has none; "
			"add that package with vmm image build");
	snprintf(meta_data, sizeof(meta_data),
		 "instance-id: vmm-%s\nlocal-hostname: " ROOT_SETUP_HOSTNAME "\n",
		 parameter(WIRE_SETUP_INSTANCE));
	if (tree_make_parents(WIRE_SEED, 0755) < 0 || put(WIRE_SEED "user-data", user_data) < 0 ||
	    put(WIRE_SEED "meta-data", meta_data) < 0 ||
	    put(WIRE_SEED "vendor-data", VENDOR_DATA) < 0)
		return fail_errno(err, "cannot write cloud-init's source to " WIRE_SEED);
	return 0;
}

/*
 * cloud-init's exit status does not distinguish success from being disabled, and differs between
 * releases.
 */
int cloud_await(bool has_booted, struct error *err)
{
	char said[4 * KIB];

	if (!parameters_part(WIRE_PART_USER_DATA).iov_base)
		return 0;
	tool_run((const char *[]){ "cloud-init", "status", "--long", has_booted ? NULL : "--wait",
				   NULL },
		 said, sizeof(said));
	const char *cause = strstr(said, "errors: - ") ?: strstr(said, "detail: ") ?: said;
	if (strstr(said, "status: error"))
		return fail(err, "cloud-init has failed (%.700s)", cause);
	if (!strstr(said, "status: done") || !strstr(said, "NoCloud"))
		return fail(err,
			    "cloud-init has not run the file, and may be switched off in the image "
			    "(%.700s)",
			    said);
	return 0;
}
