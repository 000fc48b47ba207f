#include "program.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "text.h"

int program_find(const char *relative, char path[PATH_MAX], struct error *err)
{
	ssize_t size = readlink("/proc/self/exe", path, PATH_MAX - 1);
	char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;

	if (!slash)
		return fail_errno(err, "cannot find vmm's own files through /proc/self/exe");
	slash[1] = '\0';
	if (!text_append(path, PATH_MAX, "%s", relative))
		return fail(err, "the path of vmm's own directory is too long");
	return 0;
}

int program_spawn_apart(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
			char *const *arguments, char *const *environment)
{
	posix_spawnattr_t attributes;
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	int result = posix_spawn(pid, path, actions, &attributes, arguments, environment);
	posix_spawnattr_destroy(&attributes);
	return result;
}
