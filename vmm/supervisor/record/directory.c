#include "directory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chain.h"
#include "clock.h"
#include "fd.h"
#include "tree.h"
#include "unix_socket.h"

#define REMOVAL_TIMEOUT_MS 10000
#define RETRY_MS 2

static int open_parent(struct directory *directory, const char *name, struct error *err)
{
	*directory = (struct directory){ home_open(HOME_SANDBOXES, err), -1, -1, -1, "" };
	snprintf(directory->name, sizeof(directory->name), "%s", name ?: "");
	return directory->parent;
}

static int cannot(const char *verb, const struct directory *directory, struct error *err)
{
	return fail_errno(err, "cannot %s the sandbox %s in " HOME_IN_WORDS, verb, directory->name);
}

int directory_listen(struct directory *directory, struct error *err)
{
	struct sockaddr_un address;

	unix_address_at(&address, directory->fd, RECORD_SOCKET);
	unlinkat(directory->fd, RECORD_SOCKET, 0);
	directory->listener = unix_listen(&address, SOCK_SEQPACKET);
	return directory->listener < 0 ? cannot("make a socket for", directory, err) : 0;
}

/* The top layer starts empty, unless the sandbox is migrating here and brings its own. */
static int provide_top(int directory, const char *file, int source)
{
	return source >= 0 && linkat(source, file, directory, file, 0) == 0
		       ? 0
		       : mknodat(directory, file, S_IFREG | 0600, 0);
}

static int take_name(const struct directory *directory, const char *old, const char *name,
		     struct error *err)
{
	if (renameat(directory->parent, old, directory->parent, name) == 0)
		return 0;
	if (errno != ENOTEMPTY && errno != EEXIST)
		return cannot("make", directory, err);
	return record_refuse_duplicate(name, err);
}

static int fill_and_publish(struct directory *directory, const char *draft,
			    const struct record *record, bool with_layer, int source,
			    struct error *err)
{
	if (mkdirat(directory->parent, draft, S_IRWXU) < 0 ||
	    (directory->fd = tree_open(directory->parent, draft)) < 0 ||
	    (directory->lock = record_lock(directory->fd)) < 0 ||
	    (with_layer && provide_top(directory->fd, record_top(record), source) < 0))
		return cannot("make", directory, err);
	if (chain_share(record->frozen, source, directory->fd, err) < 0 ||
	    chain_share(record->memory, source, directory->fd, err) < 0 ||
	    record_save(directory->fd, record, err) < 0 || directory_listen(directory, err) < 0)
		return -1;
	return take_name(directory, draft, directory->name, err);
}

int directory_claim(struct directory *directory, const struct record *record, bool with_layer,
		    int source, struct error *err)
{
	char draft[NAME_MAX];

	if (open_parent(directory, record->config.name, err) < 0)
		return -1;
	AUTO_CLOSE int changing = home_begin_change(directory->parent, err);
	if (changing < 0)
		return -1;
	snprintf(draft, sizeof(draft), ".%s", record->id);
	if (fill_and_publish(directory, draft, record, with_layer, source, err) == 0)
		return 0;
	tree_remove(directory->parent, draft);
	return -1;
}

int directory_rename(struct directory *directory, const char *name, struct error *err)
{
	if (take_name(directory, directory->name, name, err) < 0)
		return -1;
	snprintf(directory->name, sizeof(directory->name), "%s", name);
	return 0;
}

static bool has_its_name(const struct directory *directory)
{
	struct stat named, ours;

	return fstatat(directory->parent, directory->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstat(directory->fd, &ours) == 0 && named.st_ino == ours.st_ino;
}

int directory_adopt(struct directory *directory, const char *name, struct error *err)
{
	if (open_parent(directory, name, err) < 0 ||
	    (directory->fd = record_open_directory(directory->parent, name, err)) < 0)
		return -1;
	directory->lock = record_lock(directory->fd);
	if (directory->lock < 0 && errno != EAGAIN && errno != ENOENT)
		return cannot("lock", directory, err);
	/* Its last supervisor may have removed it since we opened it. */
	return directory->lock >= 0 && has_its_name(directory);
}

void directory_leave(struct directory *directory)
{
	if (directory->listener >= 0)
		unlinkat(directory->fd, RECORD_SOCKET, 0);
	fd_close(&directory->listener);
}

/* NFS keeps a directory while a connection has a socket in it open, so move the socket out. */
static void remove_socket(struct directory *directory)
{
	char hidden[1 + HOME_ID_LENGTH + 1] = ".";

	home_new_id(hidden + 1);
	if (renameat(directory->fd, RECORD_SOCKET, directory->parent, hidden) == 0)
		unlinkat(directory->parent, hidden, 0);
	fd_close(&directory->listener);
}

/*
 * This retries, because a supervisor that opened the directory just before may make the lock again
 * before it gives up. On NFS, a file stays until its last user has closed it, which for a monitor
 * is a moment after its end.
 */
static int remove_files(const struct directory *directory, const char *name, struct error *err)
{
	uint64_t deadline_ns = clock_after_ms(REMOVAL_TIMEOUT_MS);

	while (tree_remove(directory->parent, name) < 0) {
		if (errno != ENOTEMPTY || clock_now_ns() > deadline_ns)
			return cannot("remove the files of", directory, err);
		poll(NULL, 0, RETRY_MS);
	}
	errno = EEXIST;
	return faccessat(directory->parent, name, F_OK, 0) == 0
		       ? cannot("remove the files of", directory, err)
		       : 0;
}

int directory_remove(struct directory *directory, struct error *err)
{
	AUTO_CLOSE int changing = home_begin_change(directory->parent, err);
	char hidden[1 + HOME_ID_LENGTH + 1] = ".";

	if (changing < 0)
		return -1;
	home_new_id(hidden + 1);
	bool is_hidden =
		renameat(directory->parent, directory->name, directory->parent, hidden) == 0;
	/* On a full disk even a new name may not fit, until the largest files have gone. */
	if (!is_hidden && errno == ENOSPC) {
		chain_sweep(directory->fd, NULL);
		is_hidden = renameat(directory->parent, directory->name, directory->parent,
				     hidden) == 0;
	}
	/* overlayfs renames no directory of a lower layer, so that is emptied where it stands. */
	if (!is_hidden && errno != EXDEV)
		return cannot("remove", directory, err);
	remove_socket(directory);
	if (is_hidden)
		fd_close(&directory->lock);
	return remove_files(directory, is_hidden ? hidden : directory->name, err);
}
