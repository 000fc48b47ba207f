#include "home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"
#include "tree.h"
#include "vmm.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool is_ours(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static int make_directory(const char *path)
{
	if (access(path, F_OK) == 0)
		return 0;
	if (errno != ENOENT || tree_make_parents(path, S_IRWXU) < 0)
		return -1;
	return mkdir(path, S_IRWXU) < 0 && errno != EEXIST ? -1 : 0;
}

/* The XDG specification says to ignore a relative path. Under sudo, HOME may be another user's. */
static bool find_default(char path[PATH_MAX])
{
	const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");

	if (state && state[0] == '/')
		snprintf(path, PATH_MAX, "%s/vmm", state);
	else if (home && home[0] == '/' && is_ours(home))
		snprintf(path, PATH_MAX, "%s/.local/state/vmm", home);
	else
		return false;
	return make_directory(path) == 0;
}

int home_find(char path[PATH_MAX], struct error *err)
{
	const char *named = secure_getenv("VMM_HOME");

	if (named && named[0]) {
		if (make_directory(named) < 0 || !realpath(named, path))
			return fail_errno(err, "cannot make " HOME_IN_WORDS " at %s", named);
		return 0;
	}
	if (find_default(path))
		return 0;
	snprintf(path, PATH_MAX, "/var/tmp/vmm-%u", geteuid());
	if (make_directory(path) < 0)
		return fail_errno(err, "cannot make " HOME_IN_WORDS " at %s", path);
	return is_ours(path) ? 0 : fail(err, HOME_IN_WORDS " belongs to another user: %s", path);
}

int home_open(const char *part, struct error *err)
{
	char path[PATH_MAX];
	struct stat status;

	if (home_find(path, err) < 0)
		return -1;
	AUTO_CLOSE int home = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = home < 0 ? -1 : tree_open(home, part);
	if (fd < 0 && errno == ENOENT && (mkdirat(home, part, S_IRWXU) == 0 || errno == EEXIST))
		fd = tree_open(home, part);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "cannot use " HOME_IN_WORDS " at %s/%s", path, part);
	if (status.st_uid != geteuid())
		return fail(err, HOME_IN_WORDS " belongs to another user: %s/%s%s", path, part,
			    geteuid() ? "" : "; on NFS, root needs an export with no_root_squash");
	if (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(fd, S_IRWXU) < 0)
		return fail_errno(err, "cannot keep others out of " HOME_IN_WORDS " at %s/%s", path,
				  part);
	return fd_take(&fd);
}

int home_check_name(const char *kind, const char *name, struct error *err)
{
	if (!name || !name[0])
		return fail_as(err, VMM_ERROR_INVALID, "the %s's name is empty", kind);
	if (strlen(name) > HOME_NAME_MAX)
		return fail_as(err, VMM_ERROR_INVALID,
			       "the %s's name is too long; the limit is %d characters", kind,
			       HOME_NAME_MAX);
	if (!strchr(ALPHANUMERIC, name[0]) || name[strspn(name, ALPHANUMERIC "_.-")] ||
	    strstr(name, ".."))
		return fail_as(
			err, VMM_ERROR_INVALID,
			"'%s' cannot be a %s's name; start with a letter or digit, and go on "
			"with those, '_', '-' and single dots",
			name, kind);
	return 0;
}

int home_open_named(int part, const char *kind, const char *name, const char *listing_command,
		    struct error *err)
{
	if (part < 0 || home_check_name(kind, name, err) < 0)
		return -1;
	int directory = tree_open(part, name);
	if (directory < 0 && (errno == ENOENT || errno == ENOTDIR))
		return fail_as(err, VMM_ERROR_NOT_FOUND, "there is no %s %s; see %s", kind, name,
			       listing_command);
	return directory < 0 ? fail_errno(err, "cannot open the %s %s", kind, name) : directory;
}

bool home_is_first_time(const char *subject)
{
	struct error ignored;
	AUTO_CLOSE int notices = home_open(HOME_NOTICES, &ignored);

	return notices < 0 || mknodat(notices, subject, S_IFREG | S_IRUSR, 0) == 0 ||
	       errno != EEXIST;
}

void home_new_id(char id[HOME_ID_LENGTH + 1])
{
	snprintf(id, HOME_ID_LENGTH + 1, "%012lx%08x", clock_wall_ms() % BIT(48), arc4random());
}

static int lock(int part, int operation, struct error *err)
{
	AUTO_CLOSE int fd = tree_open(part, ".");

	if (fd < 0 || fd_lock(fd, operation, HOME_LOCK_MS) < 0)
		return fail_errno(err, "cannot lock " HOME_IN_WORDS);
	return fd_take(&fd);
}

int home_leave_working_directory(struct error *err)
{
	char home[PATH_MAX];

	if (home_find(home, err) < 0)
		return -1;
	return setenv("VMM_HOME", home, true) < 0 || chdir("/") < 0
		       ? fail_errno(err, "cannot leave the working directory")
		       : 0;
}

int home_begin_change(int part, struct error *err)
{
	return lock(part, LOCK_SH, err);
}

static bool is_held(int part, const char *name)
{
	AUTO_CLOSE int fd = tree_open(part, name);

	return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

int home_sweep(const char *part, struct error *err)
{
	AUTO_CLOSE int fd = home_open(part, err), exclusive = -1;

	if (fd < 0)
		return -1;
	AUTO_CLOSEDIR DIR *listing = tree_list(fd, ".");
	if (!listing)
		return fail_errno(err, "cannot list " HOME_IN_WORDS);
	for (const char *name; (name = tree_next(listing));) {
		if (name[0] != '.')
			continue;
		if (exclusive < 0 && (exclusive = lock(fd, LOCK_EX, err)) < 0)
			return -1;
		if (!is_held(fd, name) && tree_remove(fd, name) < 0 && errno != ENOTEMPTY)
			return fail_errno(err, "cannot remove %s/%s from " HOME_IN_WORDS, part,
					  name);
	}
	return 0;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Unlike alphasort(), this does not depend on the caller's locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

int home_walk(const char *part, home_visit_fn *visit, void *context, struct error *err)
{
	AUTO_FREE struct dirent **entries = NULL;
	AUTO_CLOSE int fd = home_open(part, err);
	int result = 0;

	if (fd < 0)
		return -1;
	int count = scandirat(fd, ".", &entries, is_visible, compare_names);
	if (count < 0)
		return fail_errno(err, "cannot list " HOME_IN_WORDS);
	for (int i = 0; i < count; i++) {
		if (result == 0)
			result = visit(context, fd, entries[i]->d_name, err);
		free(entries[i]);
	}
	return result;
}
