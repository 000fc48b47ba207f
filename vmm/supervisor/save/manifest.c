#include "manifest.h"

#include <sys/mman.h>

#include "fd.h"

/* Whether the disk of a sandbox with no guest may lack writes that its last guest had made. */
static bool was_left_unflushed(const struct record_writer *writer)
{
	if (writer->record->state == VMM_STATE_SLEEPING)
		return checkpoint_is_unflushed(writer->directory.fd);
	return writer->record->state != VMM_STATE_STOPPED;
}

/* A diff needs no file but the root. Only a diff needs the chain that the root began as. */
static void trim_record(struct record *record, bool is_for_diff)
{
	struct vmm_config *config = &record->config;

	if (!is_for_diff) {
		record->origin = NULL;
		return;
	}
	config->disks = config->volumes = NULL;
	config->kernel = config->initrd = NULL;
}

int manifest_write(const struct save *save, bool is_incremental, struct error *err)
{
	const struct vmm_config *config = &save->of.writer->record->config;
	const struct monitor_config *machine = save->of.guest ? &save->of.guest->config : NULL;
	bool is_warm = !save->is_disk_only;
	char stamps[LAYOUT_MAX_DISKS][CHECKPOINT_STAMP_BYTES];
	const char *list[LAYOUT_MAX_DISKS + 1] = { 0 };
	char head[SEAL_HEX_BYTES];
	struct checkpoint checkpoint = {
		.layout = LAYOUT_VERSION,
		.created_at_ms = clock_wall_ms(),
		.disk_only = !is_warm,
		.cpus = machine ? machine->boot.cpus : config->cpus,
		.memory_bytes =
			machine ? machine->boot.memory_bytes : align_up(config->memory_bytes, MIB),
		.disk_bytes = machine ? machine->disks[0].size : config->disk_bytes,
		.authority = is_warm && save->of.network->config
				     ? save->of.network->config->authority
				     : NULL,
		.unflushed = !machine && was_left_unflushed(save->of.writer),
		.log_head = seal_format_hex(save->of.events->log.head.hash, head),
		.stamps = list,
		.volumes = save->is_for_diff ? config->volumes : NULL,
		.disks = save->is_for_diff ? config->disks : NULL,
		.record = *save->of.writer->record,
	};
	AUTO_CLOSE int file = memfd_create("manifest", MFD_CLOEXEC);

	for (unsigned i = 0; machine && i < machine->boot.disks; i++) {
		checkpoint_stamp(machine->fds[MONITOR_FD_IMAGES + i], stamps[i]);
		list[i] = stamps[i];
	}
	if (machine)
		memcpy(&checkpoint.mac, machine->mac, sizeof(machine->mac));
	trim_record(&checkpoint.record, save->is_for_diff);
	if (!is_incremental)
		checkpoint.record.memory = NULL;
	return checkpoint_write_manifest(&checkpoint, &(struct chunks){ .fd = file }, err) < 0
		       ? fail_within(err, "its manifest ")
		       : fd_take(&file);
}
