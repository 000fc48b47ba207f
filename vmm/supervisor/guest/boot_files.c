#include "boot_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cpio.h"
#include "fd.h"
#include "host.h"
#include "image.h"
#include "text.h"
#include "wire.h"

static bool is_profile(const char *kernel, const char *profile)
{
	return strcmp(kernel ?: KERNEL_STRIPPED, profile) == 0;
}

bool boot_files_are_ours(const char *kernel)
{
	return !kernel || image_names_kernel(kernel);
}

int boot_files_open_kernel(const char *kernel, struct monitor_config *monitor, struct error *err)
{
	int *fd = &monitor->fds[MONITOR_FD_KERNEL];

	if (is_profile(kernel, KERNEL_STRIPPED) && (*fd = host_open_default_kernel(err)) < 0)
		text_append(err->text, sizeof(err->text), "; name a kernel with `--kernel`");
	else if (is_profile(kernel, KERNEL_FULL) &&
		 (*fd = host_open_for_guest("the full kernel", "vmlinux-full", err)) < 0)
		text_append(err->text, sizeof(err->text),
			    "; build it with tools/build full, and install again");
	else if (*fd < 0)
		*fd = host_open_input("the kernel", kernel, O_RDONLY, err);
	if (*fd < 0)
		return -1;
	if (kernel_image_inspect(*fd, &monitor->boot.kernel, err) < 0)
		return fail_within(err, "the kernel %s ", kernel ?: "that is installed");
	return 0;
}

int boot_files_open_modules(struct error *err)
{
	return host_open_for_guest("the full kernel's modules", "modules-full.cpio", err);
}

/* The modules are an archive of their own, which the kernel unpacks with the others. */
static int add_modules(int archive, struct error *err)
{
	AUTO_CLOSE int modules = boot_files_open_modules(err);
	ssize_t size;

	if (modules < 0)
		return -1;
	for (off_t at = 0; (size = sendfile(archive, modules, &at, GIB)) > 0;)
		continue;
	return size < 0 ? fail_errno(err, "cannot pack the full kernel's modules") : 0;
}

static int add_setup(int archive, const struct iovec *setup)
{
	AUTO_CLOSE int fd = fd_holding(setup->iov_base, setup->iov_len);
	const struct cpio_entry entry = { WIRE_SETUP_FILE, S_IFREG | 0600, .contents = fd };

	return fd < 0 ? -1 : cpio_write(archive, &entry);
}

/* Writes our initramfs up to the agent's contents, which the monitor reads from their own file. */
static int pack(const char *kernel, const struct iovec *setup, const int *archives,
		struct error *err)
{
	const int ours = archives[BOOT_OUR_ARCHIVE];
	const struct cpio_entry entries[] = {
		{ "dev", .mode = S_IFDIR | 0755 },
		{ "dev/console", S_IFCHR | 0600, .device = makedev(5, 1) },
	}, agent = { HOST_AGENT, S_IFREG | 0755, .contents = archives[BOOT_AGENT] };

	FOR_EACH (entry, entries)
		if (ours < 0 || cpio_write(ours, entry) < 0)
			return fail_errno(err, "cannot pack the agent");
	if (setup && add_setup(ours, setup) < 0)
		return fail_errno(err, "cannot pack the agent's setup");
	if (is_profile(kernel, KERNEL_FULL) && add_modules(ours, err) < 0)
		return -1;
	return cpio_write_header(ours, &agent) < 0 ? fail_errno(err, "cannot pack the agent") : 0;
}

int boot_files_pack(const char *kernel, const char *initrd, const struct iovec *setup,
		    struct monitor_config *monitor, struct error *err)
{
	int *archives = &monitor->fds[MONITOR_FD_ARCHIVES];

	archives[BOOT_AGENT] = host_open_agent(err);
	if (archives[BOOT_AGENT] < 0)
		return -1;
	archives[BOOT_OUR_ARCHIVE] = memfd_create("initramfs", MFD_CLOEXEC);
	if (pack(kernel, setup, archives, err) < 0)
		return -1;
	if (initrd) {
		archives[BOOT_USER_INITRD] = host_open_input("the initrd", initrd, O_RDONLY, err);
		if (archives[BOOT_USER_INITRD] < 0)
			return -1;
	}
	for (int i = 0; i < BOOT_ARCHIVE_COUNT; i++)
		monitor->boot.archive_bytes[i] =
			archives[i] < 0 ? 0 : (uint64_t)lseek(archives[i], 0, SEEK_END);
	return 0;
}
