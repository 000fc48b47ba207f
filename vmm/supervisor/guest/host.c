#include "host.h"

#include <cpuid.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "fd.h"

#define CPUID_VMX BIT(5) /* It is in ECX of leaf 1. */
#define CPUID_SVM BIT(2) /* It is in ECX of leaf 0x80000001. */

static bool has_cpu_feature(unsigned leaf, uint64_t ecx_bit)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && ecx & ecx_bit;
}

int host_open_kvm(struct error *err)
{
	AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
	/* Without these, a /dev/kvm interprets the guest's kernel, and soon fails on it. */
	bool in_hardware = has_cpu_feature(1, CPUID_VMX) || has_cpu_feature(0x80000001, CPUID_SVM);

	if (kvm >= 0 && in_hardware)
		return fd_take(&kvm);
	if (kvm < 0 && errno != ENOENT && errno != EACCES && errno != EPERM)
		return fail_errno(err, "cannot open /dev/kvm");
	const char *cause = kvm >= 0	      ? "/dev/kvm cannot boot Linux"
			    : errno == ENOENT ? "/dev/kvm does not exist"
					      : "no permission to open /dev/kvm";
	if (!in_hardware)
		return fail(err,
			    "%s, and this CPU shows no hardware virtualization (vmx or svm); "
			    "turn that on in the firmware or the outer hypervisor, "
			    "or use tools/run or tools/lab from a checkout, which emulate a host",
			    cause);
	if (errno == ENOENT)
		return fail(err,
			    "%s; load the kvm_intel or kvm_amd module, or give this container the "
			    "device",
			    cause);
	return fail(err, "%s; join its group (sudo usermod -aG kvm $USER) and log in again", cause);
}

int host_open_input(const char *what, const char *path, int mode, struct error *err)
{
	/* A FIFO would hang us without O_NONBLOCK, but io_uring would fail on a disk with it. */
	AUTO_CLOSE int fd = open(path, mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && mode == O_RDWR && (errno == EACCES || errno == EROFS) &&
	    access(path, R_OK) == 0)
		return fail(err, "%s %s cannot be written; to only read it, give %s:ro", what, path,
			    path);
	if (fd < 0 || fstat(fd, &status) < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return fail_errno(err, "cannot open %s %s", what, path);
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return fail(err, "%s %s is %s", what, path,
			    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
	if (lseek(fd, 0, SEEK_END) <= 0)
		return fail(err, "%s %s is empty", what, path);
	return fd_take(&fd);
}

int host_open_installed(const char *what, const char *relative, struct error *err)
{
	char path[PATH_MAX];

	return program_find(relative, path, err) < 0 ? -1
						     : host_open_input(what, path, O_RDONLY, err);
}

int host_open_agent(struct error *err)
{
	int kept = program_copy_kept(HOST_AGENT);

	return kept >= 0 ? kept : host_open_installed("the agent", HOST_AGENT, err);
}

int host_open_for_guest(const char *what, const char *name, struct error *err)
{
	char in_a_build[NAME_MAX], path[PATH_MAX];

	snprintf(in_a_build, sizeof(in_a_build), "../guest/%s", name);
	bool is_build = program_find(in_a_build, path, err) == 0 && access(path, F_OK) == 0;
	return host_open_installed(what, is_build ? in_a_build : name, err);
}

int host_open_default_kernel(struct error *err)
{
	return host_open_for_guest("the default kernel", "vmlinux", err);
}

static int open_unnamed(const char *directory)
{
	char path[PATH_MAX];
	int fd = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	snprintf(path, sizeof(path), "%s/.vmm-XXXXXX", directory);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

int host_open_scratch(struct error *err)
{
	const char *directory = variable("VMM_HOME");

	if (!directory)
		directory = variable("TMPDIR");
	/* /tmp comes last because it is often memory. */
	int fd = open_unnamed(directory ? directory : "/var/tmp");
	if (fd < 0 && !directory)
		fd = open_unnamed("/tmp");
	if (fd < 0)
		return fail_errno(
			err, "cannot keep the guest's writes in %s (VMM_HOME or TMPDIR says where)",
			directory ? directory : "/var/tmp or /tmp");
	return fd;
}

uint64_t host_memory_bytes(void)
{
	struct sysinfo host = { 0 };

	sysinfo(&host);
	return (host.totalram + host.totalswap) * host.mem_unit;
}
