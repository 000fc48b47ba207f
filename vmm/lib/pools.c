/* The calls that make, list and remove pools. */
#include <fcntl.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "paths.h"
#include "pool_use.h"
#include "text.h"
#include "tree.h"

static int check_options(const struct vmm_config *config, const struct vmm_command *defaults,
			 uint64_t capacity, struct error *err)
{
	FOR_EACH_OPTION_IN (option, config_options)
		if (option_value(option, config)->number && !(option->uses & FOR_POOL))
			return fail(err, "a pool cannot have `--%s`",
				    option->name[0] ? option->name : option->member);
	if (!capacity || capacity > POOL_MAX_CAPACITY)
		return fail(err, "a pool needs a size, from 1 to %d sandboxes", POOL_MAX_CAPACITY);
	if (defaults->arguments)
		return fail(err, "a pool has no command");
	return config_has_writable(config->disks) || config_has_writable(config->volumes)
		       ? fail(err, "a pool's sandboxes can share a disk or a volume only with :ro")
		       : 0;
}

/* Spares start in another directory. */
static int store(const char *name, struct pool pool, struct error *err)
{
	AUTO_FREE const char **disks = text_list_join(pool.config.disks, NULL);
	AUTO_FREE_PATHS struct paths paths = { 0 };

	if (!disks)
		return fail(err, "out of memory");
	pool.config.disks = disks;
	paths_make_files_absolute(&paths, &pool.config);
	if (paths.unresolved)
		return fail_as(err, VMM_ERROR_INVALID, "cannot find %s", paths.unresolved);
	return pool_create(name, &pool, err);
}

static int fill(const char *name, int directory, const struct pool *pool, struct error *err)
{
	for (uint64_t slot = 0; slot < pool->capacity; slot++) {
		AUTO_CLOSE_RPC struct rpc rpc;

		/* The others would only repeat the first one's warnings. */
		rpc_init(&rpc, (struct api_listener){ slot ? NULL : pool->config.warn,
						      pool->config.warn_context });
		if (pool_start_spare(name, directory, slot, &rpc, err) < 0 ||
		    (rpc.helper.socket >= 0 && rpc_finish(&rpc, err) < 0))
			return -1;
	}
	return 0;
}

static int create(const char *name, const struct pool *pool, struct error *err)
{
	struct error ignored;

	if (check_options(&pool->config, &pool->command, pool->capacity, err) < 0) {
		err->code = VMM_ERROR_INVALID;
		return -1;
	}
	if (images_provide(&pool->config, err) < 0)
		return -1;
	AUTO_CLOSE int directory = store(name, *pool, err);
	if (directory < 0 || fill(name, directory, pool, err) == 0)
		return MIN(directory, 0);
	pool_remove(name, &ignored);
	return -1;
}

int vmm_pool_create(const char *name, uint64_t capacity, const struct vmm_config *config,
		    const struct vmm_command *defaults, struct vmm_error *error)
{
	struct pool pool = { POOL_FORMAT, capacity, .created_at_ms = clock_wall_ms() };
	struct error err;
	bool failed =
		api_take(&pool.config, sizeof(pool.config), config, &err) < 0 ||
		(defaults && api_take(&pool.command, sizeof(pool.command), defaults, &err) < 0) ||
		create(name, &pool, &err) < 0;

	return api_result(failed ? -1 : 0, &err, error);
}

int vmm_pool_remove(const char *name, struct vmm_error *error)
{
	struct error err;
	int result = pool_remove(name, &err);

	records_remove_dead_spares();
	return api_result(result, &err, error);
}

struct listing {
	vmm_pool_fn *found;
	void *context;
};

static uint64_t count_ready(int directory, uint64_t capacity)
{
	AUTO_CLOSE int lock = pool_open_lock(directory);
	char link[POOL_SLOT_NAME_BYTES];
	uint64_t count = 0;

	for (uint64_t slot = 0; slot < capacity; slot++) {
		pool_name_slot(slot, link);
		count += pool_slot_is_taken(lock, slot) && faccessat(directory, link, F_OK, 0) == 0;
	}
	return count;
}

static int list_one(void *context, int pools, const char *name, struct error *err)
{
	const struct listing *listing = context;
	struct vmm_pool_info info = { sizeof(info), .name = name };
	AUTO_CLOSE int directory = tree_open(pools, name);
	AUTO_FREE_POOL struct pool pool = { 0 };
	struct vmm_error problem;

	if (directory < 0 || home_check_name("pool", name, err) < 0)
		return 0;
	if (api_result(pool_load(directory, name, &pool, err), err, &problem) < 0) {
		info.problem = problem.message;
	} else {
		info.capacity = pool.capacity;
		info.ready = count_ready(directory, pool.capacity);
		info.created_at_ms = pool.created_at_ms;
		info.config = &pool.config;
	}
	listing->found(listing->context, &info);
	return 0;
}

int vmm_pool_list(vmm_pool_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { found, context };
	struct error err;

	return api_result(home_walk(HOME_POOLS, list_one, &listing, &err), &err, error);
}
