/* list-kernel-digests KERNEL...: writes the list of kernel_digests.h to standard output. */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "fd.h"
#include "kernel_digests.h"

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++) {
		AUTO_CLOSE int kernel = open(arguments[i], O_RDONLY | O_CLOEXEC);
		struct kernel_digest entry;

		if (kernel < 0 || kernel_digests_compute(kernel, &entry) < 0)
			err(EXIT_FAILURE, "cannot read %s", arguments[i]);
		if (fd_write_all(STDOUT_FILENO, &entry, sizeof(entry)) < 0)
			err(EXIT_FAILURE, "cannot write the list");
	}
	return EXIT_SUCCESS;
}
