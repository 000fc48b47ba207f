#include "init.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup.h"
#include "cloud.h"
#include "fd.h"
#include "setup.h"
#include "text.h"
#include "tool.h"
#include "wire.h"

#define RETRY_MS 50
#define SYSTEMD_POWER_OFF (SIGRTMIN + 4)

static bool is_running, is_systemd;

/*
 * Looks for an init where the kernel would, and where systemd is when systemd-sysv is not
 * installed.
 */
static const char *find(struct error *err)
{
	static const char *const usual[] = { "/sbin/init", "/etc/init", "/bin/init",
					     "/lib/systemd/systemd" };
	const char *named = parameter("init");
	struct stat status;

	if (!named && !parameter("root") && access("/init", F_OK) == 0)
		named = "/init";
	FOR_EACH (path, usual)
		if (!named && stat(*path, &status) == 0 && !S_ISDIR(status.st_mode))
			named = *path;
	if (named)
		return named;
	if (parameter(WIRE_SETUP_INIT))
		error_set(err, 0, "--init needs /sbin/init or systemd, and the root has neither");
	else if (access("/bin/sh", F_OK) == 0)
		return "/bin/sh";
	else
		error_set(err, 0,
			  "the root has no /sbin/init and no /bin/sh; name a command after --");
	return NULL;
}

int init_become(char **argv, struct error *err)
{
	argv[0] = (char *)find(err);
	if (!argv[0])
		return -1;
	execv(argv[0], argv);
	return fail_errno(err, "cannot run %s", argv[0]);
}

int init_start(char **argv, struct error *err)
{
	const char *path = find(err);
	char real[PATH_MAX];
	int ends[2];

	if (!path)
		return -1;
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid)
		return pid < 0 ? fail_errno(err, "cannot start the agent") : init_become(argv, err);
	/* If the exec fails, the kernel panics first, which counts as a failed boot. */
	close(ends[1]);
	while (read(ends[0], real, 1) < 0 || access("/proc/1/exe", F_OK) < 0)
		poll(NULL, 0, RETRY_MS);
	close(ends[0]);
	is_running = true;
	is_systemd = realpath(path, real) && strcmp(basename(real), "systemd") == 0;
	/*
	 * systemd does not kill a process whose name begins with "@", so the agent outlives its
	 * shutdown.
	 */
	argv[0][0] = '@';
	setsid();
	file_write_text("/proc/self/oom_score_adj", "-1000");
	cgroup_step_aside();
	return 0;
}

bool init_is_running(void)
{
	return is_running;
}

/* systemctl fails at once until systemd listens. A unit that has failed does not fail the boot. */
static void await_systemd(void)
{
	static const char *const ends[] = { "running", "degraded", "maintenance", "stopping" };
	char state[64];

	for (;; poll(NULL, 0, RETRY_MS)) {
		if (access("/run/systemd/private", F_OK) < 0)
			continue;
		if (tool_run((const char *[]){ "systemctl", "is-system-running", "--wait", NULL },
			     state, sizeof(state)) < 0)
			return;
		FOR_EACH (end, ends)
			if (text_after(state, *end))
				return;
	}
}

pid_t init_await(int *complaint)
{
	struct error err;

	*complaint = fd_holding("", 0);
	pid_t pid = fork();
	if (pid)
		return pid;
	if (is_systemd)
		await_systemd();
	if (cloud_await(is_systemd, &err) < 0)
		fd_write_all(*complaint, err.text, strlen(err.text));
	_exit(EXIT_SUCCESS);
}

void init_ask_to_power_off(void)
{
	if (is_systemd) {
		kill(1, SYSTEMD_POWER_OFF);
	} else if (fork() == 0) {
		tool_run((const char *[]){ "poweroff", NULL }, (char[64]){ "" }, 64);
		_exit(EXIT_SUCCESS);
	}
}

void init_restart_journal(void)
{
	static const char *const words[] = { "systemctl", "--no-block", "try-restart",
					     "systemd-journald.service", NULL };

	if (is_systemd && fork() == 0) {
		tool_run(words, (char[64]){ "" }, 64);
		_exit(EXIT_SUCCESS);
	}
}
