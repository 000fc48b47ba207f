#include "staging.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"
#include "tree.h"

#define INNER "inner"
#define PROBE "probe"
#define PROBE_LINK "link"
#define PROBE_BYTES ((off_t)MIB)
#define MAX_ATTEMPTS 8

/* NFS does not share a directory's lock between hosts, so each host sweeps only its own. */
static void write_prefix(char *name, size_t capacity)
{
	struct utsname host = { 0 };
	uint32_t hash = 0;

	uname(&host);
	for (const char *letter = host.nodename; *letter; letter++)
		hash = 31 * hash + (uint8_t)*letter;
	snprintf(name, capacity, ".vmm-cp-%08x-", hash);
}

static void remove_if_unused(int parent, const char *name, int lock_flags)
{
	AUTO_CLOSE int outer = tree_open(parent, name);
	struct stat status;

	if (outer < 0 || fstat(outer, &status) < 0 || status.st_uid != geteuid())
		return;
	AUTO_CLOSE int inner = tree_open(outer, INNER);
	if (inner < 0)
		unlinkat(parent, name, AT_REMOVEDIR);
	else if (flock(inner, LOCK_EX | lock_flags) == 0)
		tree_remove(parent, name);
}

static void sweep(int parent, const char *prefix)
{
	AUTO_CLOSEDIR DIR *listing = tree_list(parent, ".");

	for (const char *name; listing && (name = tree_next(listing));)
		if (text_after(name, prefix))
			remove_if_unused(parent, name, LOCK_NB);
}

/* The unpacker shares the lock, so this also waits until that has stopped writing. */
static pid_t start_cleaner(const struct staging *staging)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	setsid();
	prctl(PR_SET_NAME, "vmm-clean");
	dup2(staging->parent, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	remove_if_unused(STDIN_FILENO, staging->name, 0);
	_exit(EXIT_SUCCESS);
}

/* FAT and some shared file systems have no hard links, and fill each hole. */
static void probe(struct staging *staging)
{
	int directory = staging->fd;
	int fd = openat(directory, PROBE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			S_IRUSR | S_IWUSR);
	struct stat status;

	if (fd >= 0 && ftruncate(fd, PROBE_BYTES) == 0 && fstat(fd, &status) == 0 &&
	    status.st_blocks * S_BLKSIZE < PROBE_BYTES)
		staging->block_bytes = MAX((uint64_t)status.st_blksize, 4 * KIB);
	fd_close(&fd);
	staging->has_hard_links = linkat(directory, PROBE, directory, PROBE_LINK, 0) == 0;
	unlinkat(directory, PROBE_LINK, 0);
	unlinkat(directory, PROBE, 0);
}

/*
 * The unpacker may be another user, so the inner directory is open, and the outer keeps all out.
 * Until it is locked another copy may sweep it away, and then this fails with ENOENT.
 */
static int make_locked(struct staging *staging)
{
	AUTO_CLOSE int outer = mkdirat(staging->parent, staging->name, S_IRWXU) < 0
				       ? -1
				       : tree_open(staging->parent, staging->name);

	fd_close(&staging->fd);
	if (outer < 0 || mkdirat(outer, INNER, S_IRWXU) < 0 ||
	    (staging->fd = tree_open(outer, INNER)) < 0 || flock(staging->fd, LOCK_EX) < 0 ||
	    faccessat(outer, INNER, F_OK, 0) < 0)
		return -1;
	return geteuid() == 0 && fchmod(staging->fd, ACCESSPERMS) < 0 && errno != EPERM ? -1 : 0;
}

int staging_make(struct staging *staging, int parent, struct error *err)
{
	char prefix[20];

	*staging = (struct staging){ .parent = parent, .fd = -1 };
	write_prefix(prefix, sizeof(prefix));
	sweep(parent, prefix);
	for (int attempt = 1;; attempt++) {
		snprintf(staging->name, sizeof(staging->name), "%s%08x", prefix, arc4random());
		if (make_locked(staging) == 0)
			break;
		if (errno != ENOENT || attempt == MAX_ATTEMPTS)
			return fail_errno(err, "cannot write at the copy's destination");
	}
	staging->cleaner = start_cleaner(staging);
	if (staging->cleaner < 0)
		return fail_errno(err, "cannot start a process");
	probe(staging);
	return 0;
}

void staging_remove(struct staging *staging)
{
	tree_remove(staging->parent, staging->name);
	fd_close(&staging->fd);
	if (staging->cleaner > 0)
		TEMP_FAILURE_RETRY(waitpid(staging->cleaner, NULL, 0));
}
