#include "output.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fd.h"

int output_write(const char *path, const char *what, output_fn *write, const char *name)
{
	char draft[PATH_MAX + sizeof(".XXXXXX")];
	struct stat status;
	bool is_standard = strcmp(path, "-") == 0;
	bool is_direct = is_standard || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode));

	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);
	AUTO_CLOSE int fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			    : is_direct ? open(path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC)
					: mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return say("cannot write %s: %s", path, strerror(errno));
	if (isatty(fd))
		return say("%s is not for a terminal; name a file, or redirect the output", what);
	int result = write(name, fd);
	if (is_direct)
		return result;
	if (!result && (fsync(fd) < 0 || rename(draft, path) < 0))
		result = say("cannot write %s: %s", path, strerror(errno));
	if (result)
		unlink(draft);
	return result;
}
