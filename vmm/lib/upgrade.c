#include "upgrade.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "fd.h"
#include "tree.h"
#include "unix_socket.h"

#define EXIT_TIMEOUT_MS 10000

/* Unlike the id in the record, this one is right in any PID namespace. Returns 0 for none. */
static pid_t find_supervisor(int sandboxes, const char *name)
{
	AUTO_CLOSE int directory = tree_open(sandboxes, name);
	struct sockaddr_un address;
	struct ucred peer = { 0 };

	unix_address_at(&address, directory, RECORD_SOCKET);
	AUTO_CLOSE int socket = unix_connect(&address, SOCK_SEQPACKET | SOCK_NONBLOCK);
	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

static bool has_deleted_program(pid_t pid)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return stat(path, &status) == 0 && status.st_nlink == 0;
}

void upgrade_release_sleeper(int sandboxes, struct record *record)
{
	if (!record->has_supervisor || record->state != VMM_STATE_SLEEPING)
		return;
	pid_t pid = find_supervisor(sandboxes, record->config.name);
	AUTO_CLOSE int process = pidfd_open(pid, 0);
	struct pollfd exited = { .fd = process, .events = POLLIN };

	if (has_deleted_program(pid) && pidfd_send_signal(process, SIGTERM, NULL, 0) == 0)
		record->has_supervisor = poll(&exited, 1, EXIT_TIMEOUT_MS) <= 0;
}
