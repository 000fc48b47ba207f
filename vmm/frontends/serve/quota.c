/* Enforces --max-sandboxes and --max-snapshots. */
#include "sandbox.h"

static void count_sandbox(void *count, const struct vmm_info *info)
{
	*(uint64_t *)count += info->lasting && sandbox_is_ours(info);
}

static void count_snapshot(void *count, const struct vmm_snapshot_info *info)
{
	*(uint64_t *)count += sandbox_is_our_snapshot(info);
}

int quota_reserve(struct server *server, enum quota quota, uint64_t count, struct error *err)
{
	bool is_sandbox = quota == QUOTA_SANDBOXES;
	uint64_t most = is_sandbox ? server->options.max_sandboxes : server->options.max_snapshots;

	pthread_mutex_lock(&server->admission);
	uint64_t total = server->pending[quota] + count;
	int result = is_sandbox ? LIBVMM(err, vmm_list, NULL, count_sandbox, &total)
				: LIBVMM(err, vmm_snapshot_list, count_snapshot, &total);
	if (result == 0 && total > most)
		result = fail_as(err, HTTP_STATUS_TOO_MANY_REQUESTS,
				 "the server's limit is %lu %s; remove one first", most,
				 is_sandbox ? "sandboxes, paused ones too" : "snapshots");
	if (result == 0)
		server->pending[quota] += count;
	pthread_mutex_unlock(&server->admission);
	return result;
}

void quota_release(struct server *server, enum quota quota, uint64_t count)
{
	pthread_mutex_lock(&server->admission);
	server->pending[quota] -= count;
	pthread_mutex_unlock(&server->admission);
}
