/* An unpacker that has been taken over, in the real jail. The source's path says what it does. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail_child.h"
#include "jails.h"
#include "staging_client.h"

int main(void)
{
	static const uint8_t block[4 * KIB] = { 1 };
	struct unpack_result result = { .outcome = UNPACK_DONE };
	struct unpacker_config config;
	int fds[2];

	jail_begin(&config, sizeof(config), fds, 2);
	unpacker_enter_jail(fds[1], config.limit_bytes);
	int top = openat(fds[1], STAGING_TOP, O_WRONLY | O_CREAT, 0644);
	if (strcmp(config.source, "/setuid") == 0)
		fchmod(top, 04755);
	if (strcmp(config.source, "/fifo") == 0)
		mkfifoat(fds[1], "fifo", 0644);
	if (strcmp(config.source, "/socket") == 0)
		socket(AF_UNIX, SOCK_STREAM, 0);
	if (strcmp(config.source, "/link") == 0 &&
	    linkat(fds[1], STAGING_TOP, fds[1], "link", 0) < 0)
		return EXIT_FAILURE;
	if (strcmp(config.source, "/climb") == 0) {
		if (symlinkat("../../..", fds[1], "up") < 0)
			return EXIT_FAILURE;
		close(openat(fds[1], "up/escaped", O_WRONLY | O_CREAT, 0644));
		close(openat(fds[1], "../../escaped", O_WRONLY | O_CREAT, 0644));
		if (openat(AT_FDCWD, "/etc/passwd", O_RDONLY) >= 0)
			result.outcome = UNPACK_FAILED;
	}
	if (strcmp(config.source, "/seek") == 0)
		lseek(top, 1, SEEK_SET);
	if (strcmp(config.source, "/grow") == 0)
		for (uint64_t at = 0; at < 16 * config.limit_bytes; at += sizeof(block))
			(void)!write(top, block, sizeof(block));
	if (strcmp(config.source, "/grow-by-parent") == 0 && staging_parent.select("") == 0)
		for (uint64_t at = 0; at < 16 * config.limit_bytes; at += sizeof(block))
			staging_parent.write(at, block, sizeof(block));
	staging_finish(STAGING_UNPACKED, &result, sizeof(result));
}
