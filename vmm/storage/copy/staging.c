#include "staging.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "tree.h"

#define PROBE_BYTES ((off_t)MIB)
#define MAX_ATTEMPTS 64

/* NFS does not share a directory's lock between hosts, so each host has a name of its own. */
static uint32_t hash_host_name(void)
{
	struct utsname host = { 0 };
	uint32_t hash = 0;

	uname(&host);
	for (const char *letter = host.nodename; *letter; letter++)
		hash = 31 * hash + (uint8_t)*letter;
	return hash;
}

static void remove_if_unused(int outer, const char *name, int lock_flags)
{
	AUTO_CLOSE int inner = tree_open(outer, name);

	if (inner >= 0 && flock(inner, LOCK_EX | lock_flags) == 0)
		tree_remove(outer, name);
}

/*
 * Waits for the lock, which the jailed programs share. Other copies may keep the outer directory.
 */
static void remove_own(const struct staging *staging)
{
	AUTO_CLOSE int outer = tree_open(staging->parent, staging->name);

	remove_if_unused(outer, staging->inner_name, 0);
	unlinkat(staging->parent, staging->name, AT_REMOVEDIR);
}

static pid_t start_cleaner(struct staging staging)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	setsid();
	prctl(PR_SET_NAME, "vmm-clean");
	staging.parent = dup2(staging.parent, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	remove_own(&staging);
	_exit(EXIT_SUCCESS);
}

/* Fails with EEXIST if something that is not a directory of ours has the name. */
static int open_outer(const struct staging *staging)
{
	struct stat status;

	if (mkdirat(staging->parent, staging->name, S_IRWXU) == 0)
		return tree_open(staging->parent, staging->name);
	if (errno != EEXIST)
		return -1;
	AUTO_CLOSEDIR DIR *listing = tree_list(staging->parent, staging->name);
	if (!listing || fstat(dirfd(listing), &status) < 0 || status.st_uid != geteuid())
		return errno = !listing && errno == ENOENT ? ENOENT : EEXIST, -1;
	fchmod(dirfd(listing), S_IRWXU);
	for (const char *name; (name = tree_next(listing));)
		remove_if_unused(dirfd(listing), name, LOCK_NB);
	return tree_open(dirfd(listing), ".");
}

/*
 * The unpacker may be another user, so the inner directory is open to all and the outer to none.
 * Until the lock is held another copy may remove either, and then this fails with ENOENT.
 */
static int make_locked(struct staging *staging)
{
	AUTO_CLOSE int outer = open_outer(staging);
	char *name = staging->inner_name;

	snprintf(name, sizeof(staging->inner_name), "%08x%08x", arc4random(), arc4random());
	fd_close(&staging->fd);
	if (outer < 0 || mkdirat(outer, name, S_IRWXU) < 0 ||
	    (staging->fd = tree_open(outer, name)) < 0 || flock(staging->fd, LOCK_EX) < 0 ||
	    faccessat(outer, name, F_OK, 0) < 0)
		return -1;
	return geteuid() == 0 && fchmod(staging->fd, ACCESSPERMS) < 0 && errno != EPERM ? -1 : 0;
}

int staging_make(struct staging *staging, int parent, struct error *err)
{
	uint32_t tag = hash_host_name();

	*staging = (struct staging){ .parent = parent, .fd = -1 };
	for (int attempt = 1;; attempt++) {
		snprintf(staging->name, sizeof(staging->name), ".vmm-cp-%08x-%u", tag, geteuid());
		if (make_locked(staging) == 0)
			break;
		if ((errno != ENOENT && errno != EEXIST) || attempt == MAX_ATTEMPTS)
			return fail_errno(err, "cannot write at the copy's destination");
		tag = errno == EEXIST ? arc4random() : tag;
	}
	staging->cleaner = start_cleaner(*staging);
	return staging->cleaner < 0 ? fail_errno(err, "cannot start a process") : 0;
}

uint64_t staging_hole_bytes(struct staging *staging)
{
	struct stat status;

	if (staging->is_probed)
		return staging->hole_bytes;
	staging->is_probed = true;
	AUTO_CLOSE int fd = openat(staging->fd, "probe", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   S_IRUSR | S_IWUSR);
	if (fd >= 0 && ftruncate(fd, PROBE_BYTES) == 0 && fstat(fd, &status) == 0 &&
	    status.st_blocks * S_BLKSIZE < PROBE_BYTES)
		staging->hole_bytes = MAX((uint64_t)status.st_blksize, 4 * KIB);
	return staging->hole_bytes;
}

void staging_remove(struct staging *staging)
{
	fd_close(&staging->fd);
	if (staging->cleaner > 0)
		TEMP_FAILURE_RETRY(waitpid(staging->cleaner, NULL, 0));
	/* The cleaner has done this already, unless it was killed or never started. */
	remove_own(staging);
}
