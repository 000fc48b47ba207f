/* A client may end its server with SIGKILL, so another process has to be there to tidy up. */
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

static void sweep(const struct workshop *workshop)
{
	vmm_list((const char *[]){ workshop->label, NULL }, remove_sandbox, NULL, NULL);
	vmm_snapshot_list(remove_snapshot, (char *)workshop->prefix, NULL);
}

int janitor_start(struct workshop *workshop, struct error *err)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (pid < 0)
		return fail_errno(err, "cannot start a process");
	workshop->janitor = pid;
	if (pid > 0)
		return close(ends[0]);
	setsid();
	signal(SIGTERM, SIG_IGN);
	/* The client waits for its pipes to close. */
	dup2(ends[0], STDIN_FILENO);
	dup2(ends[0], STDOUT_FILENO);
	dup2(ends[0], STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	TEMP_FAILURE_RETRY(read(STDIN_FILENO, &(char){ 0 }, 1));
	sweep(workshop);
	_exit(EXIT_SUCCESS);
}

void janitor_finish(const struct workshop *workshop, int status)
{
	/* What the other thread then fails at is no news. */
	flockfile(stdout);
	flockfile(stderr);
	sweep(workshop);
	/* Whoever waits for us may go on to remove the state, which a sweep would make again. */
	if (workshop->is_at_rest && kill(workshop->janitor, SIGKILL) == 0)
		waitpid(workshop->janitor, NULL, 0);
	_exit(status);
}
