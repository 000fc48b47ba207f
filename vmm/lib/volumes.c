/* The calls on volumes. */
#include <string.h>
#include <sys/stat.h>

#include "rpc.h"
#include "text.h"
#include "volume.h"

int vmm_volume_create(const char *name, uint64_t size_bytes, struct vmm_error *error)
{
	struct error err;
	int result =
		rpc_run_helper(HELPER_SUPERVISOR, REQUEST(make_volume_request, name, size_bytes),
			       (struct api_listener){ 0 }, &err);

	return api_result(result, &err, error);
}

int vmm_volume_remove(const char *name, struct vmm_error *error)
{
	struct error err;

	return api_result(volume_remove(name, &err), &err, error);
}

struct listing {
	vmm_volume_fn *found;
	void *context;
	struct volume_usage usage;
};

static int list_one(void *context, int volumes, const char *file, struct error *err)
{
	const struct listing *listing = context;
	char name[NAME_MAX + 1];
	struct stat status;

	snprintf(name, sizeof(name), "%s", file);
	if (!text_cut_suffix(name, VOLUME_SUFFIX) || home_check_name("volume", name, err) < 0 ||
	    fstatat(volumes, file, &status, 0) < 0)
		return 0;
	AUTO_FREE const char **users = volume_users(&listing->usage, name, err);
	if (!users)
		return -1;
	listing->found(listing->context,
		       &(struct vmm_volume_info){ sizeof(struct vmm_volume_info), name,
						  (uint64_t)status.st_size,
						  (uint64_t)status.st_blocks * DEV_BSIZE, users });
	return 0;
}

int vmm_volume_list(vmm_volume_fn *found, void *context, struct vmm_error *error)
{
	struct listing listing = { found, context, { 0 } };
	struct error err;
	int result = volume_find_usage(&listing.usage, &err);

	if (result == 0)
		result = home_walk(HOME_VOLUMES, list_one, &listing, &err);
	free(listing.usage.items);
	return api_result(result, &err, error);
}
