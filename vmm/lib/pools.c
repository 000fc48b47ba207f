/* The calls on pools, and the claim of a spare. */
#include "pools.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "fd.h"
#include "image.h"
#include "text.h"
#include "tree.h"
#include "unix_socket.h"

/* Starts the slot's spare, unless it has one. */
static int start_spare(const char *name, int directory, uint64_t slot, struct rpc *rpc,
		       struct error *err)
{
	AUTO_CLOSE int lock = pool_lock_slot(directory, slot);

	return lock < 0 ? 0
			: rpc_spawn(rpc, HELPER_SUPERVISOR,
				    REQUEST(spare_request, name, slot, { directory, lock }), err);
}

void pools_refill(const struct pool_use *use)
{
	AUTO_CLOSE int lock = use->directory < 0 ? -1 : pool_open_lock(use->directory);
	bool has_swept = false;
	struct error ignored;

	for (uint64_t slot = 0; lock >= 0 && slot < use->pool.capacity; slot++) {
		AUTO_CLOSE_RPC struct rpc rpc;

		rpc_init(&rpc, (struct api_listener){ 0 });
		if (pool_slot_is_taken(lock, slot))
			continue;
		if (!has_swept)
			records_remove_dead_spares();
		has_swept = true;
		start_spare(use->name, use->directory, slot, &rpc, &ignored);
	}
}

static int join(struct pool_use *use, const char *const *first, const char *const **list,
		struct error *err)
{
	if (!first)
		return 0;
	const char **joined = text_list_join(first, *list);
	*list = use->items[use->count++] = joined;
	return joined ? 0 : fail(err, "out of memory");
}

static int add_options(struct pool_use *use, struct vmm_config *config, enum option_use purpose,
		       struct error *err)
{
	FOR_EACH_OPTION_IN (option, config_options) {
		const union option_value *pooled = option_value(option, &use->pool.config);
		union option_value *given = option_value(option, config);

		if (given->number && given->number != pooled->number && !(option->uses & FOR_CLAIM))
			return fail_as(err, VMM_ERROR_INVALID,
				       "`--%s` cannot go with `--pool`, whose sandboxes have "
				       "started already",
				       option->name);
		if (!(option->uses & purpose))
			continue;
		if (!option_is_list(option))
			*given = given->number ? *given : *pooled;
		else if (join(use, pooled->list, &given->list, err) < 0)
			return -1;
	}
	return 0;
}

int pools_begin_use(struct pool_use *use, struct vmm_config *config, struct vmm_command *command,
		    enum option_use purpose, struct error *err)
{
	const struct vmm_command *defaults = &use->pool.command;

	*use = (struct pool_use){ config->pool, .directory = -1 };
	if (!use->name)
		return 0;
	use->directory = pool_open(use->name, err);
	if (use->directory < 0 || pool_load(use->directory, use->name, &use->pool, err) < 0 ||
	    add_options(use, config, purpose, err) < 0)
		return -1;
	command->directory = command->directory ?: defaults->directory;
	command->user = command->user ?: defaults->user;
	command->output_bytes = command->output_bytes ?: defaults->output_bytes;
	return join(use, defaults->environment, &command->environment, err);
}

void pools_end_use(struct pool_use *use)
{
	FOR_EACH_IN (list, use)
		free(list);
	pool_free(&use->pool);
	fd_close(&use->directory);
}

/* umask() cannot read the mask without changing it, which another thread could see. */
static uint64_t read_umask(void)
{
	char text[KIB] = "";

	file_read_text("/proc/self/status", text, sizeof(text));
	const char *line = strstr(text, "\nUmask:");
	return line ? strtoul(line + strlen("\nUmask:"), NULL, 8) : S_IRWXG | S_IRWXO;
}

/* The collector of evidence needs a supervisor that is the caller's child. */
int pools_claim(const struct pool_use *use, struct claim_request request, struct rpc *rpc,
		struct error *err)
{
	char context[POOL_CONTEXT_BYTES], directory[PATH_MAX], link[POOL_SLOT_NAME_BYTES];
	uint64_t capacity = use->pool.capacity;

	if (use->directory < 0 || request.config.evidence)
		return 0;
	pool_describe_context(context);
	request.context = context;
	request.directory = getcwd(directory, sizeof(directory));
	request.umask = read_umask();
	/* Callers that come together start at different slots. */
	for (uint64_t first = arc4random(), i = 0; i < capacity; i++) {
		struct sockaddr_un address;

		pool_name_slot((first + i) % capacity, link);
		unix_address_at(&address, use->directory, link);
		int result = rpc_offer(rpc, &address, REQUEST_OF(claim_request, &request), err);
		if (result)
			return result;
	}
	return 0;
}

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

/* Replaces *PATH by an absolute one, which PATHS then holds. */
static int anchor(const char **path, const char *const **paths, struct error *err)
{
	if (!*path || **path == '/')
		return 0;
	char *absolute = tree_anchor(*path);
	if (!absolute)
		return fail_as(err, VMM_ERROR_INVALID, "cannot find %s", *path);
	*path = absolute;
	return text_list_append(paths, absolute, err);
}

/* Spares start in another directory. */
static int store(const char *name, struct pool pool, struct error *err)
{
	struct vmm_config *config = &pool.config;
	AUTO_FREE const char **disks = text_list_join(config->disks, NULL);
	const char *const *paths = NULL;
	bool failed =
		anchor(&config->rootfs, &paths, err) < 0 ||
		anchor(&config->initrd, &paths, err) < 0 ||
		(!image_names_kernel(config->kernel) && anchor(&config->kernel, &paths, err) < 0);

	for (const char **disk = disks; disk && *disk; disk++)
		failed = failed || anchor(disk, &paths, err) < 0;
	config->disks = disks ?: config->disks;
	int directory = failed ? -1 : pool_create(name, &pool, err);
	FOR_EACH_TEXT (path, paths)
		free((void *)*path);
	free((void *)paths);
	return directory;
}

static int fill(const char *name, int directory, const struct pool *pool, struct error *err)
{
	for (uint64_t slot = 0; slot < pool->capacity; slot++) {
		AUTO_CLOSE_RPC struct rpc rpc;

		/* The others would only repeat the first one's warnings. */
		rpc_init(&rpc, (struct api_listener){ slot ? NULL : pool->config.warn,
						      pool->config.warn_context });
		if (start_spare(name, directory, slot, &rpc, err) < 0 ||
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
