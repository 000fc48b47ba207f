#include "staging_server.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "destination.h"
#include "fd.h"
#include "vmm.h"

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static struct stat status_of(int parent, const char *name)
{
	struct stat status;

	return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ? (struct stat){ 0 }
								       : status;
}

static const char *existing_name(const struct staging_server *server, const char *name)
{
	return server->depth || !server->place ? name : server->place->name;
}

static int enter(struct staging_server *server, const char *name)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	struct staging_level *parent = &server->levels[server->depth], *level = parent + 1;
	const char *old_name = existing_name(server, name);

	if (server->depth + 1 == ARRAY_LEN(server->levels))
		return errno = ELOOP, -1;
	int staged = openat(parent->staged, name, flags);
	if (staged < 0)
		return -1;
	*level = (struct staging_level){ staged, -1, status_of(parent->staged, name).st_mode,
					 status_of(parent->existing, old_name).st_mode, "" };
	snprintf(level->name, sizeof(level->name), "%s", name);
	server->depth++;
	tree_unlock(parent->staged, name);
	/* The staging directory is at the destination too, and nothing may be merged into it. */
	if (!S_ISDIR(level->existing_mode) || !strcasecmp(old_name, server->staging->name))
		return EEXIST;
	tree_unlock(parent->existing, old_name);
	level->existing = openat(parent->existing, old_name, flags | O_DIRECTORY);
	return level->existing < 0 || faccessat(level->existing, ".", W_OK | X_OK, AT_EACCESS) < 0
		       ? errno
		       : 0;
}

static int leave(struct staging_server *server)
{
	if (!server->depth)
		return errno = EINVAL, -1;
	struct staging_level *level = &server->levels[server->depth--], *parent = level - 1;

	tree_relock(parent->staged, level->name, level->staged_mode);
	if (S_ISDIR(level->existing_mode))
		tree_relock(parent->existing, existing_name(server, level->name),
			    level->existing_mode);
	fd_close(&level->staged);
	fd_close(&level->existing);
	return 0;
}

static int select_file(struct staging_server *server, int parent, const char *name)
{
	fd_close(&server->selected_parent);
	if (!S_ISREG(status_of(parent, name).st_mode))
		return errno = ENOENT, -1;
	snprintf(server->selected, sizeof(server->selected), "%s", name);
	server->selected_parent = fcntl(parent, F_DUPFD_CLOEXEC, 0);
	return MIN(server->selected_parent, 0);
}

/*
 * RLIMIT_FSIZE counts holes, so the unpacker cannot write past one. The bound here is on the blocks
 * that a file takes. It allows for twice the limit, since a file system may allocate ahead.
 */
static ssize_t write_file(struct staging_server *server, uint64_t offset, const void *data,
			  size_t size)
{
	AUTO_CLOSE int fd = openat(server->selected_parent, server->selected,
				   O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if ((uint64_t)status.st_blocks * S_BLKSIZE / 2 > server->limit_bytes ||
	    !range_fits(offset, size,
			staging_hole_bytes(server->staging) ? INT64_MAX : server->limit_bytes))
		return errno = EFBIG, -1;
	return pwrite(fd, data, size, (off_t)offset);
}

static int add_omission(struct omissions *omissions, struct staging_request *request)
{
	struct error why;

	error_set(&why, 0, "%.*s", (int)sizeof(request->text) - 1, request->text);
	why.code = request->number == ENTRY_TOO_LARGE	? VMM_ERROR_GUEST
		   : request->number == ENTRY_CONFLICTS ? VMM_ERROR_INVALID
							: VMM_ERROR_HOST;
	omissions->is_over_limit |= request->number == ENTRY_TOO_LARGE;
	(request->kind == STAGING_WITHHELD ? omissions_withhold : omissions_fail)(omissions, &why);
	return 0;
}

/* Returns the request's result, or -1 with errno. */
static int64_t handle(struct staging_server *server, struct staging_request *request, size_t size,
		      uint64_t *device)
{
	const struct staging_level *level = &server->levels[server->depth];
	const char *name = server->depth ? request->name : STAGING_TOP;
	/* Above the top, only the top itself belongs to the destination. */
	int existing = server->depth ? level->existing : -1;
	struct stat status;

	if (!archive_is_component(name))
		return errno = EINVAL, -1;
	switch (request->kind) {
	case STAGING_SELECT:
		return select_file(server, level->staged, name);
	case STAGING_LINK:
		return linkat(server->selected_parent, server->selected, level->staged, name, 0);
	case STAGING_WRITE:
		return write_file(server, request->number, request->data, size);
	case STAGING_GET_HOLE_BYTES:
		return (int64_t)staging_hole_bytes(server->staging);
	case STAGING_ENTER:
		return enter(server, name);
	case STAGING_LEAVE:
		return leave(server);
	case STAGING_REMOVE:
		return unlinkat(level->staged, name, AT_REMOVEDIR) == 0
			       ? 1
			       : tree_remove(level->staged, name);
	case STAGING_GET_MODE:
		status = status_of(level->existing, existing_name(server, name));
		*device = status.st_dev;
		return status.st_mode;
	case STAGING_HOLDS_MORE:
		return destination_holds_more(existing, level->staged, server->staging->name);
	case STAGING_HOLDS_ANY:
		return destination_holds_more(existing, -1, server->staging->name);
	case STAGING_HAS_SHA256:
		return destination_has_sha256(existing);
	case STAGING_WRITE_GIT_CONFIG:
		return destination_stage_git_config(level->staged, request->number);
	case STAGING_HASHED:
		TERMINATE(request->file.path);
		if (server->list_file)
			server->list_file(&request->file);
		return 0;
	default:
		return add_omission(server->omissions, request);
	}
}

int staging_serve(struct staging_server *server, struct staging_request *request, size_t size,
		  struct staging_reply *reply)
{
	if (server->place ? request->kind < STAGING_ENTER || request->kind > STAGING_CHECKED
			  : request->kind > STAGING_ENTRY_FAILED)
		return -1;
	if (request->kind == STAGING_CHECKED)
		return 0;
	if (request->kind == STAGING_UNPACKED) {
		TERMINATE(request->unpacked.text);
		TERMINATE(request->unpacked.tally.first_left_out);
		return request->unpacked.outcome <= UNPACK_FAILED ? 0 : -1;
	}
	TERMINATE(request->name);
	reply->device = 0;
	int64_t result = handle(server, request, size - STAGING_HEADER_BYTES, &reply->device);
	reply->result = result < 0 ? -errno : result;
	return 1;
}

void staging_server_begin(struct staging_server *server)
{
	server->depth = 0;
	server->levels[0].staged = server->staging->fd;
	server->levels[0].existing = server->place ? server->place->directory : -1;
	server->selected_parent = -1;
}

void staging_server_end(struct staging_server *server)
{
	while (server->depth)
		leave(server);
	fd_close(&server->selected_parent);
}
