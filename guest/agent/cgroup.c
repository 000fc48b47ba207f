#include "cgroup.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"

#define ROOT CGROUP_ROOT
#define ALL ROOT "/vmm"
#define OWN ROOT "/" CGROUP_AGENT
#define RESERVE_BYTES (16 * MIB)

/*
 * Finished tasks whose daemons still run. If there are too many, their cgroups are never removed.
 */
static uint32_t lingering[1024];
static size_t lingering_count;

struct path {
	char text[64];
};

static struct path path_of(uint32_t task, const char *file)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), ALL "/task-%u/%s", task, file);
	return path;
}

/* The number that follows KEY in a file, or 0. */
static uint64_t read_number(const char *path, const char *key)
{
	char text[256];

	file_read_text(path, text, sizeof(text));
	const char *found = strstr(text, key);
	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static int write_number(const char *path, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%lu", number);
	return file_write_text(path, text);
}

void cgroup_prepare(void)
{
	static const char *const controllers[] = { "+cpu", "+memory", "+pids" };
	struct sysinfo system;

	FOR_EACH (controller, controllers)
		file_write_text(ROOT "/cgroup.subtree_control", *controller);
	mkdir(ALL, 0755);
	/* Each task then gets an equal share, however many processes it has. */
	file_write_text(ALL "/cgroup.subtree_control", "+cpu");
	if (sysinfo(&system) < 0)
		return;
	uint64_t free_bytes = system.freeram * system.mem_unit;
	write_number(ALL "/memory.max", free_bytes - MIN(RESERVE_BYTES, free_bytes / 8));
}

void cgroup_step_aside(void)
{
	/* An init switches off the controllers that neither it nor a cgroup below uses. */
	file_write_text(ALL "/cgroup.subtree_control", "+memory");
	file_write_text(ALL "/cgroup.subtree_control", "+pids");
	mkdir(OWN, 0755);
	file_write_text(OWN "/cgroup.procs", "0");
}

int cgroup_limit_processes(uint64_t most, struct error *err)
{
	uint64_t possible = MIN(read_number("/proc/sys/kernel/threads-max", ""),
				read_number("/proc/sys/kernel/pid_max", ""));
	/* Even the smallest processes would take nearly all memory at the kernel's own limit. */
	uint64_t limit = most ? MIN(most, possible / 4 * 3) : possible / 2;

	if (write_number(ALL "/pids.max", limit) < 0 && most)
		return fail(err, "--pids needs a kernel with cgroup v2 and its pids controller");
	return 0;
}

pid_t cgroup_fork(uint32_t task)
{
	mkdir(path_of(task, "").text, 0755);
	AUTO_CLOSE int cgroup = open(path_of(task, "").text, O_PATH | O_CLOEXEC);
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP,
					.exit_signal = SIGCHLD,
					.cgroup = (uint32_t)cgroup };
	pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
	if (pid >= 0)
		return pid;
	/*
	 * A move is slower, as it waits for a grace period, but the limit on processes does not
	 * stop it. So a command can start in the midst of a fork bomb.
	 */
	pid = fork();
	if (pid == 0)
		file_write_text(path_of(task, "cgroup.procs").text, "0");
	return pid;
}

int cgroup_read_path(pid_t pid, char *path, size_t capacity)
{
	char file[32], text[256];

	snprintf(file, sizeof(file), "/proc/%d/cgroup", pid);
	const char *found =
		file_read_text(file, text, sizeof(text)) < 0 ? NULL : strstr(text, "::/");
	return found ? snprintf(path, capacity, "%s", found + strlen("::")) : -1;
}

bool cgroup_find_task(const char *path, uint32_t *task)
{
	const char *number = text_after(path, "/vmm/task-");

	if (number)
		*task = (uint32_t)strtoul(number, NULL, 10);
	return number;
}

void cgroup_kill(uint32_t task)
{
	file_write_text(path_of(task, "cgroup.kill").text, "1");
}

bool cgroup_is_populated(uint32_t task)
{
	return read_number(path_of(task, "cgroup.events").text, "populated ");
}

void cgroup_remove(uint32_t task)
{
	if (rmdir(path_of(task, "").text) < 0 && errno == EBUSY &&
	    lingering_count < ARRAY_LEN(lingering))
		lingering[lingering_count++] = task;
}

void cgroup_sweep(void)
{
	size_t count = lingering_count;

	lingering_count = 0;
	for (size_t i = 0; i < count; i++)
		cgroup_remove(lingering[i]);
}

struct wire_limit_counters cgroup_read_counters(void)
{
	return (struct wire_limit_counters){ .oom_kills =
						     read_number(ALL "/memory.events", "oom_kill "),
					     .refused_forks =
						     read_number(ALL "/pids.events", "max ") };
}
