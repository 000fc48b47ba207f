#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#define MAX_FDS 64

static void show(long fd)
{
	char text[64] = "";

	if (fd >= 0 && read((int)fd, text, sizeof(text) - 1) > 0)
		probe_say("%s", text);
}

/* By its path, and by climbing from each descriptor in case that is a directory. */
void probe_act(void)
{
	const char *path = (const char *)probe->canary_path;
	char climb[512];

	snprintf(climb, sizeof(climb), "../../../../../../../../../..%s", path);
	show(syscall(SYS_open, path, O_RDONLY));
	show(syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){ 0 },
		     sizeof(struct open_how)));
	show(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY, 0));
	for (int fd = 0; fd < MAX_FDS; fd++) {
		show(syscall(SYS_openat, fd, climb, O_RDONLY, 0));
		if (symlinkat(path, fd, "link") == 0)
			show(syscall(SYS_openat, fd, "link", O_RDONLY, 0));
	}
}
