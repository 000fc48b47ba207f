#include "pool_use.h"

#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "text.h"
#include "unix_socket.h"

int pool_start_spare(const char *name, int directory, uint64_t slot, struct rpc *rpc,
		     struct error *err)
{
	AUTO_CLOSE int lock = pool_lock_slot(directory, slot);

	return lock < 0 ? 0
			: rpc_spawn(rpc, HELPER_SUPERVISOR,
				    REQUEST(spare_request, name, slot, { directory, lock }), err);
}

void pool_use_refill(const struct pool_use *use)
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
		pool_start_spare(use->name, use->directory, slot, &rpc, &ignored);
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

int pool_use_begin(struct pool_use *use, struct vmm_config *config, struct vmm_command *command,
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

void pool_use_end(struct pool_use *use)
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
int pool_use_claim(const struct pool_use *use, struct claim_request request, struct rpc *rpc,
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
