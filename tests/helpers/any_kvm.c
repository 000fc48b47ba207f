/* A supervisor with this takes a /dev/kvm that cannot boot Linux, to time a launch on it. */
#include <fcntl.h>

#include "error.h"

int __wrap_host_open_kvm(struct error *err);

int __wrap_host_open_kvm(struct error *err)
{
	int fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);

	return fd < 0 ? fail_errno(err, "cannot open /dev/kvm") : fd;
}
