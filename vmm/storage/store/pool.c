#include "pool.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "text.h"
#include "tree.h"

#define OPTIONS "options"
#define LOCK "lock"
#define REMOVAL "removal"
#define MAX_OPTIONS_BYTES (4 * MIB)
#define FILE_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
#define REMOVAL_TIMEOUT_MS 60000
#define RETRY_MS 2

static const struct field fields[] = {
	FIELD(pool, format),	    FIELD(pool, capacity),	 FIELD(pool, created_at_ms),
	STORED_CONFIG_FIELDS(pool), STORED_COMMAND_FIELDS(pool), { 0 },
};

static int fill(int directory, const char *text, size_t size)
{
	AUTO_CLOSE int file = openat(directory, OPTIONS, O_WRONLY | O_CREAT | FILE_FLAGS, 0600);

	if (file < 0 || fd_write_all(file, text, size) < 0 || fsync(file) < 0 ||
	    mknodat(directory, LOCK, S_IFREG | 0600, 0) < 0 ||
	    mkfifoat(directory, REMOVAL, 0600) < 0)
		return -1;
	return fsync(directory);
}

int pool_create(const char *name, const struct pool *pool, struct error *err)
{
	char draft[1 + HOME_ID_LENGTH + 1] = ".";
	AUTO_FREE char *text = NULL;
	size_t size;

	if (home_check_name("pool", name, err) < 0 ||
	    fields_write(fields, pool, &text, &size, err) < 0)
		return -1;
	AUTO_CLOSE int pools = home_open(HOME_POOLS, err);
	AUTO_CLOSE int changing = pools < 0 ? -1 : home_begin_change(pools, err);
	if (changing < 0)
		return -1;
	home_new_id(draft + 1);
	AUTO_CLOSE int directory =
		mkdirat(pools, draft, S_IRWXU) < 0 ? -1 : tree_open(pools, draft);
	if (directory >= 0 && fill(directory, text, size) == 0 &&
	    renameat(pools, draft, pools, name) == 0 && fsync(pools) == 0)
		return fd_take(&directory);
	if (errno == ENOTEMPTY || errno == EEXIST)
		(void)fail_as(err, VMM_ERROR_EXISTS, "there is a pool %s already", name);
	else
		error_set(err, errno, "cannot make the pool %s in " HOME_IN_WORDS, name);
	tree_remove(pools, draft);
	return -1;
}

static int open_in(int pools, const char *name, struct error *err)
{
	return home_open_named(pools, "pool", name, "`vmm pool ls`", err);
}

int pool_open(const char *name, struct error *err)
{
	AUTO_CLOSE int pools = home_open(HOME_POOLS, err);

	return open_in(pools, name, err);
}

static int read_options(int file, struct pool *pool, struct error *err)
{
	size_t size;

	pool->text = file < 0 ? NULL : fd_read_all(file, MAX_OPTIONS_BYTES, &size);
	if (!pool->text)
		return fail(err, "%s", strerrordesc_np(errno));
	if (fields_read_stored(fields, pool, pool->text, size, POOL_FORMAT, err) < 0)
		return -1;
	return !pool->capacity || pool->capacity > POOL_MAX_CAPACITY ? fail(err, "it is malformed")
								     : 0;
}

int pool_load(int directory, const char *name, struct pool *pool, struct error *err)
{
	AUTO_CLOSE int file = openat(directory, OPTIONS, O_RDONLY | FILE_FLAGS);

	if (file < 0 && errno == ENOENT)
		return fail_as(err, VMM_ERROR_NOT_FOUND,
			       "the pool %s is being removed; finish that with: `vmm pool rm %s`",
			       name, name);
	if (read_options(file, pool, err) < 0)
		return fail_within(err, "the pool %s cannot be read: ", name);
	pool->config.size = sizeof(pool->config);
	pool->command.size = sizeof(pool->command);
	return 0;
}

void pool_free(struct pool *pool)
{
	fields_free(fields, pool);
	free(pool->text);
}

int pool_open_lock(int directory)
{
	return openat(directory, LOCK, O_RDWR | FILE_FLAGS);
}

int pool_lock_slot(int directory, uint64_t slot)
{
	AUTO_CLOSE int lock = pool_open_lock(directory);
	struct flock range = { F_WRLCK, .l_start = (off_t)slot, .l_len = 1 };

	return fcntl(lock, F_OFD_SETLK, &range) < 0 ? -1 : fd_take(&lock);
}

static bool is_any_taken(int lock, uint64_t first_slot, uint64_t count)
{
	struct flock range = { F_WRLCK, .l_start = (off_t)first_slot, .l_len = (off_t)count };

	return fcntl(lock, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool pool_slot_is_taken(int lock, uint64_t slot)
{
	return is_any_taken(lock, slot, 1);
}

void pool_name_slot(uint64_t slot, char name[POOL_SLOT_NAME_BYTES])
{
	snprintf(name, POOL_SLOT_NAME_BYTES, "%lu", slot);
}

int pool_watch(int directory)
{
	AUTO_CLOSE int fifo = openat(directory, REMOVAL, O_RDONLY | FILE_FLAGS);

	return faccessat(directory, OPTIONS, F_OK, 0) < 0 ? -1 : fd_take(&fifo);
}

/* The FIFO is closed after the options have gone, even if we are killed. */
static int end_spares(int directory)
{
	int fifo = openat(directory, REMOVAL, O_RDWR | FILE_FLAGS);
	int result = tree_remove(directory, OPTIONS);

	fd_close(&fifo);
	return result;
}

int pool_remove(const char *name, struct error *err)
{
	AUTO_CLOSE int pools = home_open(HOME_POOLS, err);
	AUTO_CLOSE int directory = open_in(pools, name, err);
	uint64_t deadline_ns = clock_after_ms(REMOVAL_TIMEOUT_MS);

	if (directory < 0)
		return -1;
	if (end_spares(directory) < 0)
		return fail_errno(err, "cannot remove the pool %s", name);
	AUTO_CLOSE int lock = pool_open_lock(directory);
	for (; is_any_taken(lock, 0, POOL_MAX_CAPACITY); poll(NULL, 0, RETRY_MS))
		if (clock_now_ns() > deadline_ns)
			return fail_as(err, VMM_ERROR_INTERNAL,
				       "a sandbox of the pool %s does not answer", name);
	fd_close(&lock);
	return tree_remove(pools, name) < 0 ? fail_errno(err, "cannot remove the pool %s", name)
					    : 0;
}

void pool_describe_context(char context[POOL_CONTEXT_BYTES])
{
	static const char *const namespaces[] = { "/proc/self/ns/user", "/proc/self/ns/mnt",
						  "/proc/thread-self/ns/net" };

	snprintf(context, POOL_CONTEXT_BYTES, "%u", geteuid());
	FOR_EACH (path, namespaces) {
		struct stat status = { 0 };

		stat(*path, &status);
		text_append(context, POOL_CONTEXT_BYTES, " %lu", status.st_ino);
	}
}
