#include "locate.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "part.h"

/* The last resort, for a program that has the static library in it and is somewhere else. */
extern const char vmm_installed_libexec[];

static const char *const places[] = {
	"libexec",		     /* in a build */
	LIBEXEC_FROM_PROGRAMS,	     /* installed */
	LIBEXEC_FROM_LIBRARIES, ".", /* for one helper to find another */
};

static bool find_own_file(char path[PATH_MAX])
{
	struct link_map *object = NULL;
	Dl_info info;

	dladdr1(places, &info, (void **)&object, RTLD_DL_LINKMAP);
	return realpath(object && object->l_name[0] ? object->l_name : "/proc/self/exe", path);
}

/* Beside a program in /tmp, anybody could have put a helper. */
static bool is_trusted(const char *path, uid_t owner)
{
	struct stat status;

	return stat(path, &status) == 0 &&
	       (status.st_uid == 0 || status.st_uid == owner || status.st_uid == geteuid());
}

static bool look_nearby(const char *name, char path[PATH_MAX])
{
	char own[PATH_MAX], candidate[2 * PATH_MAX];
	struct stat status;

	if (!find_own_file(own) || stat(own, &status) < 0)
		return false;
	*strrchr(own, '/') = '\0';
	FOR_EACH (place, places) {
		snprintf(candidate, sizeof(candidate), "%s/%s/%s", own, *place, name);
		if (realpath(candidate, path) && is_trusted(path, status.st_uid))
			return true;
	}
	return false;
}

int locate_helper(const char *name, char path[PATH_MAX], struct error *err)
{
	const char *directory = secure_getenv("VMM_LIBEXEC");

	if (!directory || !directory[0]) {
		if (look_nearby(name, path))
			return 0;
		directory = vmm_installed_libexec;
	}
	snprintf(path, PATH_MAX, "%s/%s", directory, name);
	if (part_require(name, path, err) < 0)
		return -1;
	return access(path, X_OK) < 0
		       ? fail_errno(err, "cannot start %s (VMM_LIBEXEC says where it is)", path)
		       : 0;
}
