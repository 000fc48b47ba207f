/* An unpacker that has been taken over, in the real jail. The source's path says what it does. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail_child.h"
#include "unpacker.h"

int main(void)
{
	struct unpacker_report report = { .verdict = UNPACKER_DONE };
	struct unpacker_order order;
	int fds[2];

	jail_begin(&order, sizeof(order), fds, 2);
	unpacker_enter_jail(&order, fds[1]);
	int top = openat(fds[1], STAGING_TOP, O_WRONLY | O_CREAT, 0644);
	if (strcmp(order.source, "/setuid") == 0)
		fchmod(top, 04755);
	if (strcmp(order.source, "/fifo") == 0)
		mkfifoat(fds[1], "fifo", 0644);
	if (strcmp(order.source, "/socket") == 0)
		socket(AF_UNIX, SOCK_STREAM, 0);
	if (strcmp(order.source, "/link") == 0 &&
	    linkat(fds[1], STAGING_TOP, fds[1], "link", 0) < 0)
		return EXIT_FAILURE;
	if (strcmp(order.source, "/climb") == 0) {
		if (symlinkat("../../..", fds[1], "up") < 0)
			return EXIT_FAILURE;
		close(openat(fds[1], "up/escaped", O_WRONLY | O_CREAT, 0644));
		close(openat(fds[1], "../../escaped", O_WRONLY | O_CREAT, 0644));
		if (openat(AT_FDCWD, "/etc/passwd", O_RDONLY) >= 0)
			report.verdict = UNPACKER_FAILED;
	}
	jail_write(&report, sizeof(report));
	_exit(EXIT_SUCCESS);
}
