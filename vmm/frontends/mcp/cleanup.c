/*
 * Removes the server's sandbox and snapshots. A client may end its server with SIGKILL, so a second
 * process waits to do that.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mcp.h"

static void remove_sandbox(void *context, const struct vmm_info *info)
{
	struct vmm_sandbox *sandbox;

	(void)context;
	if (vmm_open(info->name, NULL, NULL, &sandbox, NULL) == 0)
		vmm_remove(sandbox, 0, NULL);
	vmm_close(sandbox);
}

static void remove_snapshot(void *prefix, const struct vmm_snapshot_info *snapshot)
{
	if (text_after(snapshot->name, prefix))
		vmm_snapshot_remove(snapshot->name, NULL);
}

static void remove_all(const struct mcp_server *server)
{
	vmm_list((const char *[]){ server->label, NULL }, remove_sandbox, NULL, NULL);
	vmm_snapshot_list(remove_snapshot, (char *)server->prefix, NULL);
}

int cleanup_start(struct mcp_server *server, struct error *err)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (pid < 0)
		return fail_errno(err, "cannot start a process");
	server->cleanup_pid = pid;
	if (pid > 0)
		return close(ends[0]);
	setsid();
	signal(SIGTERM, SIG_IGN);
	/* The client waits for its pipes to close, so this process must not hold them. */
	dup2(ends[0], STDIN_FILENO);
	dup2(ends[0], STDOUT_FILENO);
	dup2(ends[0], STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	TEMP_FAILURE_RETRY(read(STDIN_FILENO, &(char){ 0 }, 1));
	remove_all(server);
	_exit(EXIT_SUCCESS);
}

void cleanup_finish(const struct mcp_server *server, int status)
{
	/* The other thread will fail once the sandbox is gone. Keep it from reporting that. */
	flockfile(stdout);
	flockfile(stderr);
	remove_all(server);
	/*
	 * Our parent may remove the state directory next, and a late cleanup would create it again.
	 */
	if (server->is_idle && kill(server->cleanup_pid, SIGKILL) == 0)
		waitpid(server->cleanup_pid, NULL, 0);
	_exit(status);
}
