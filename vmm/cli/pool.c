/* vmm pool create, ls and rm. */
#include "listing.h"

int command_pool_create(struct invocation *invocation)
{
	struct vmm_error error;

	invocation->config.progress = say_progress;
	say_busy("starting");
	return say_result(vmm_pool_create(invocation->operands[0], invocation->capacity,
					  &invocation->config, &invocation->command, &error),
			  &error);
}

static void list_pool(void *context, const struct vmm_pool_info *pool)
{
	const struct vmm_config *config = pool->config ?: &(struct vmm_config){ 0 };
	struct listing *listing = context;
	char capacity[24], ready[24];

	if (listing->json) {
		json_t *object = json_object();

		JSON_TEXT(pool, name);
		json_object_set_new(object, "size", json_count(pool->capacity));
		JSON_COUNT(pool, ready);
		JSON_TEXT(config, image);
		JSON_TEXT(config, rootfs);
		JSON_TEXT(config, from);
		json_object_set_new(object, "created_at", listing_json_time(pool->created_at_ms));
		JSON_TEXT(pool, problem);
		listing_add_object(listing, object);
		return;
	}
	snprintf(capacity, sizeof(capacity), "%lu", pool->capacity);
	snprintf(ready, sizeof(ready), "%lu", pool->ready);
	const char *source = config->from ?: config->image ?: config->rootfs ?: "";
	listing_add_row(listing, (const char *[]){ pool->name, capacity, ready,
						   pool->problem ?: source, NULL });
}

int command_pool_ls(struct invocation *invocation)
{
	struct listing listing = listing_begin(
		invocation, (const char *[]){ "NAME", "SIZE", "READY", "SOURCE", NULL });
	struct vmm_error error;

	return listing_end(&listing, vmm_pool_list(list_pool, &listing, &error), &error);
}

int command_pool_rm(struct invocation *invocation)
{
	return cli_remove_each(invocation, vmm_pool_remove);
}
