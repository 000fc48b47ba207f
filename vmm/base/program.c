#include "program.h"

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
