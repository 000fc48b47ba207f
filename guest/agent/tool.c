#include "tool.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "wire.h"

static bool find(const char *name, char path[PATH_MAX])
{
	for (const char *place = WIRE_USUAL_PATH; *place; place += *place == ':') {
		int size = (int)strcspn(place, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", size, place, name);
		if (access(path, X_OK) == 0)
			return true;
		place += size;
	}
	return false;
}

bool tool_exists(const char *name)
{
	char path[PATH_MAX];

	return find(name, path);
}

static void squeeze(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++)
		if (!isspace((unsigned char)*in))
			*out++ = *in;
		else if (out > text && in[1] && !isspace((unsigned char)in[1]))
			*out++ = ' ';
	*out = '\0';
}

int tool_run(const char *const *words, char *output, size_t capacity)
{
	AUTO_CLOSE int file = fd_holding("", 0);
	char path[PATH_MAX];
	sigset_t none;
	int status;

	memset(output, 0, capacity);
	pid_t pid = file >= 0 && find(words[0], path) ? fork() : -1;
	if (pid == 0) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		dup2(file, STDOUT_FILENO);
		dup2(file, STDERR_FILENO);
		execve(path, (char **)words, (char *[]){ "PATH=" WIRE_USUAL_PATH, NULL });
		_exit(EXIT_FAILURE);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return -1;
	fd_read_at(file, output, capacity - 1, 0);
	squeeze(output);
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
