#include "supervisor_protocol.h"

#include "fd.h"

/* clang-format off */
#define ADDRESS_FIELDS(owner) FIELD_AS(owner, to.name, "config.name"), FIELD_AS(owner, to.id, "id")

REQUEST_TYPE(examine_host_request, 3);
REQUEST_TYPE(make_volume_request, 4,
	FIELD_AS(make_volume_request, name, "config.name"),
	FIELD_AS(make_volume_request, size_bytes, "config.disk_bytes"));
REQUEST_TYPE_WITH_FDS(cache_kernel_request, 47,
	FIELD(cache_kernel_request, kernel),
	FIELD(cache_kernel_request, command_line),
	FIELD(cache_kernel_request, cpus),
	FIELD(cache_kernel_request, memory_bytes),
	FIELD(cache_kernel_request, disks),
	FIELD(cache_kernel_request, read_only_disks));
REQUEST_TYPE_WITH_FDS(run_request, 5,
	CONFIG_FIELDS(run_request),
	COMMAND_FIELDS(run_request),
	FIELD_AS(run_request, evidence_draft, "tag"));
REQUEST_TYPE(create_request, 6,
	CONFIG_FIELDS(create_request),
	COMMAND_FIELDS(create_request),
	FIELD_AS(create_request, is_for_build, "flags"));
REQUEST_TYPE_WITH_FDS(spare_request, 48,
	FIELD(spare_request, pool),
	FIELD(spare_request, slot));
REQUEST_TYPE_WITH_FDS(claim_request, 49,
	CONFIG_FIELDS(claim_request),
	COMMAND_FIELDS(claim_request),
	FIELD(claim_request, is_run),
	FIELD(claim_request, context),
	FIELD(claim_request, directory),
	FIELD(claim_request, umask));
REQUEST_TYPE_WITH_FDS(fork_request, 31,
	CONFIG_FIELDS(fork_request),
	COMMAND_FIELDS(fork_request));
REQUEST_TYPE_WITH_FDS(incoming_migration_request, 32,
	FIELD_AS(incoming_migration_request, host_environment, "config.host_environment"));
REQUEST_TYPE(check_request, 7,
	ADDRESS_FIELDS(check_request));
REQUEST_TYPE(start_request, 8,
	ADDRESS_FIELDS(start_request),
	FIELD_AS(start_request, host_environment, "config.host_environment"),
	FIELD(start_request, flags));
REQUEST_TYPE(stop_request, 9,
	ADDRESS_FIELDS(stop_request),
	FIELD(stop_request, grace_ms));
REQUEST_TYPE(update_request, 10,
	ADDRESS_FIELDS(update_request),
	CONFIG_FIELDS(update_request));
REQUEST_TYPE(remove_request, 11,
	ADDRESS_FIELDS(remove_request),
	FIELD(remove_request, flags));
REQUEST_TYPE(tether_request, 45,
	ADDRESS_FIELDS(tether_request));
REQUEST_TYPE(stats_request, 17,
	ADDRESS_FIELDS(stats_request));
REQUEST_TYPE_WITH_FDS(connect_request, 23,
	ADDRESS_FIELDS(connect_request),
	FIELD_AS(connect_request, network, "config.network"),
	FIELD_AS(connect_request, caller, "source"),
	FIELD(connect_request, protocol),
	FIELD(connect_request, port));
REQUEST_TYPE(snapshot_request, 24,
	ADDRESS_FIELDS(snapshot_request),
	FIELD_AS(snapshot_request, draft, "tag"),
	FIELD_AS(snapshot_request, name, "source"),
	FIELD(snapshot_request, flags));
REQUEST_TYPE(sleep_request, 25,
	ADDRESS_FIELDS(sleep_request));
REQUEST_TYPE_WITH_FDS(migrate_request, 26,
	ADDRESS_FIELDS(migrate_request),
	FIELD_AS(migrate_request, destination, "source"),
	FIELD_AS(migrate_request, tap, "config.tap"),
	FIELD_AS(migrate_request, rootfs, "config.rootfs"));
REQUEST_TYPE_WITH_FDS(exec_request, 12,
	ADDRESS_FIELDS(exec_request),
	COMMAND_FIELDS(exec_request));
REQUEST_TYPE(exec_background_request, 13,
	ADDRESS_FIELDS(exec_background_request),
	COMMAND_FIELDS(exec_background_request));
REQUEST_TYPE_WITH_FDS(exec_attached_request, 41,
	ADDRESS_FIELDS(exec_attached_request),
	COMMAND_FIELDS(exec_attached_request));
REQUEST_TYPE_WITH_FDS(attach_request, 14,
	ADDRESS_FIELDS(attach_request),
	FIELD(attach_request, task));
REQUEST_TYPE_WITH_FDS(feed_request, 42,
	ADDRESS_FIELDS(feed_request),
	FIELD(feed_request, task),
	FIELD(feed_request, flags));
REQUEST_TYPE(signal_request, 15,
	ADDRESS_FIELDS(signal_request),
	FIELD(signal_request, task),
	FIELD(signal_request, signal));
REQUEST_TYPE(list_tasks_request, 16,
	ADDRESS_FIELDS(list_tasks_request));
REQUEST_TYPE(copy_result_request, 39,
	ADDRESS_FIELDS(copy_result_request),
	FIELD(copy_result_request, task),
	FIELD(copy_result_request, contents.files),
	FIELD(copy_result_request, contents.bytes),
	FIELD(copy_result_request, contents.digest),
	FIELD(copy_result_request, contents.lines),
	FIELD(copy_result_request, contents.failure),
	FIELD(copy_result_request, contents.cause));
REQUEST_TYPE_WITH_FDS(file_request, 43,
	ADDRESS_FIELDS(file_request),
	FIELD(file_request, file.action),
	FIELD(file_request, file.path),
	FIELD(file_request, file.destination),
	FIELD(file_request, file.user),
	FIELD(file_request, file.offset),
	FIELD(file_request, file.depth),
	FIELD(file_request, file.timeout_ms));
REQUEST_TYPE_WITH_FDS(dial_request, 44,
	ADDRESS_FIELDS(dial_request),
	FIELD(dial_request, port));
REQUEST_TYPE_WITH_FDS(arrange_request, 46,
	ADDRESS_FIELDS(arrange_request),
	FIELD_AS(arrange_request, mounts, "command.arguments"),
	FIELD_AS(arrange_request, timeout_ms, "file.timeout_ms"));

static const struct field copy_fields[] = {
	ADDRESS_FIELDS(copy_request),
	FIELD(copy_request, copy.source),
	FIELD(copy_request, copy.destination),
	FIELD(copy_request, copy.user),
	FIELD(copy_request, copy.limit_bytes),
	FIELD(copy_request, copy.timeout_ms),
	FIELD(copy_request, copy.make_parents),
	FIELD(copy_request, copy.exclude),
	FIELD(copy_request, copy.verbatim),
	FIELD_AS(copy_request, jail, "config.jail"),
	FIELD(copy_request, flags),
	{ 0 },
};

#define COPY_TYPE(number) { number, sizeof(struct copy_request), copy_fields, \
			    offsetof(struct copy_request, fds), REQUEST_MAX_FDS }

const struct request_type copy_in_request_type = COPY_TYPE(18);
const struct request_type copy_out_request_type = COPY_TYPE(19);

const struct request_type *const supervisor_request_types[] = {
	&examine_host_request_type,
	&make_volume_request_type,
	&cache_kernel_request_type,
	&run_request_type,
	&create_request_type,
	&spare_request_type,
	&claim_request_type,
	&fork_request_type,
	&incoming_migration_request_type,
	&check_request_type,
	&start_request_type,
	&stop_request_type,
	&update_request_type,
	&remove_request_type,
	&tether_request_type,
	&stats_request_type,
	&connect_request_type,
	&snapshot_request_type,
	&sleep_request_type,
	&migrate_request_type,
	&exec_request_type,
	&exec_background_request_type,
	&exec_attached_request_type,
	&attach_request_type,
	&feed_request_type,
	&signal_request_type,
	&list_tasks_request_type,
	&copy_result_request_type,
	&file_request_type,
	&dial_request_type,
	&arrange_request_type,
	&copy_in_request_type,
	&copy_out_request_type,
	NULL
};
/* clang-format on */

const struct field stats_fields[] = {
	FIELD(vmm_stats, uptime_ms),
	FIELD(vmm_stats, cpu_ms),
	FIELD(vmm_stats, memory_bytes),
	FIELD(vmm_stats, disk_bytes),
	FIELD(vmm_stats, disk_read_bytes),
	FIELD(vmm_stats, disk_written_bytes),
	FIELD(vmm_stats, net_received_bytes),
	FIELD(vmm_stats, net_sent_bytes),
	FIELD(vmm_stats, tasks),
	FIELD(vmm_stats, oom_kills),
	FIELD(vmm_stats, refused_forks),
	{ 0 },
};

const struct field task_info_fields[] = {
	FIELD(vmm_task_info, id),
	FIELD(vmm_task_info, command),
	FIELD(vmm_task_info, background),
	FIELD(vmm_task_info, terminal),
	FIELD(vmm_task_info, started_at_ms),
	FIELD(vmm_task_info, ended_at_ms),
	FIELD(vmm_task_info, status),
	{ 0 },
};

const struct field inheritance_fields[] = { FIELD(vmm_config, host_environment), { 0 } };

/* No other request to a supervisor has as many descriptors. */
int supervisor_request_take_done(struct request request)
{
	struct task_fds *fds = (void *)request_fds(request);

	return request.type->fd_count * sizeof(int) == sizeof(*fds) ? fd_take(&fds->done) : -1;
}
