/* Linked into a supervisor, this lets it start a stand-in monitor on a host with no KVM. */
#include <fcntl.h>

#include "error.h"

int __wrap_host_open_kvm(struct error *err);

int __wrap_host_open_kvm(struct error *err)
{
	int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? fail_errno(err, "cannot open /dev/null") : fd;
}
