/* What may be saved, and all that its helper is given. */
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "disks.h"
#include "fd.h"
#include "program.h"
#include "saving.h"

#define STREAM_BUFFER_BYTES (1024 * 1024)

static int check(const struct sandbox *sandbox, const struct saving *saving, struct error *err)
{
	const struct vmm_config *config = &sandbox->record.config;

	if (!sandbox->record.is_persistent)
		return fail(err, "%s",
			    !sandbox->one_shot	  ? "it is still being created"
			    : saving->is_for_diff ? "it is a run; use --evidence, or vmm create"
						  : "it is a run; use vmm create");
	if (saving->kind != ORDER_SLEEP && !saving->is_for_diff &&
	    (request_has_writable(config->disks) || request_has_writable(config->volumes)))
		return fail(err, "it has a writable --disk or volume, which would not go along; "
				 "give those with :ro");
	if (saving->is_for_fork && config->tap)
		return fail(err, "it has a --tap, which only one sandbox can have");
	if (!saving->is_disk_only && disks_have_scratch(&sandbox->guest->config))
		return fail(
			err,
			"it reads an ext4 that was not shut down cleanly, through a layer that is "
			"thrown away; have a writer mount that once");
	return 0;
}

/* For a sandbox that has no guest to ask. */
static bool was_left_unflushed(const struct sandbox *sandbox)
{
	AUTO_FREE_CHECKPOINT struct checkpoint saved = { 0 };
	struct error ignored;

	if (!sleep_is_on(sandbox))
		return sandbox->record.state != VMM_STATE_STOPPED;
	return checkpoint_load(sandbox->directory.fd, &saved, false, &ignored) < 0 ||
	       saved.unflushed;
}

/* A diff needs the root alone, and only it needs what that began as. */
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

static int write_manifest(const struct sandbox *sandbox, bool is_incremental, struct error *err)
{
	const struct vmm_config *config = &sandbox->record.config;
	const struct monitor_config *machine = sandbox->guest ? &sandbox->guest->config : NULL;
	bool is_warm = !sandbox->saving.is_disk_only;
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
		.authority = is_warm && sandbox->network.terms ? sandbox->network.terms->authority
							       : NULL,
		.unflushed = !machine && was_left_unflushed(sandbox),
		.log_head = seal_format_hex(sandbox->events.log.head.hash, head),
		.stamps = list,
		.volumes = sandbox->saving.is_for_diff ? config->volumes : NULL,
		.disks = sandbox->saving.is_for_diff ? config->disks : NULL,
		.record = sandbox->record,
	};
	AUTO_CLOSE int file = memfd_create("manifest", MFD_CLOEXEC);

	for (unsigned i = 0; machine && i < machine->boot.disks; i++) {
		checkpoint_stamp(machine->fds[MONITOR_FD_IMAGES + i], stamps[i]);
		list[i] = stamps[i];
	}
	if (machine)
		memcpy(&checkpoint.mac, machine->mac, sizeof(machine->mac));
	trim_record(&checkpoint.record, sandbox->saving.is_for_diff);
	if (!is_incremental)
		checkpoint.record.memory = NULL;
	return checkpoint_write_manifest(&checkpoint, &(struct chunks){ .fd = file }, err) < 0
		       ? fail_within(err, "its manifest ")
		       : fd_take(&file);
}

static int start_helper(struct sandbox *sandbox, const struct request *asked, struct error *err)
{
	struct saving *saving = &sandbox->saving;
	struct guest *guest = sandbox->guest;
	bool is_incremental =
		!saving->is_disk_only && saving->kind != ORDER_MIGRATE && guest->has_base;
	const struct request request = { saving->kind,
					 .config = { .tap = asked->config.tap,
						     .rootfs = asked->config.rootfs },
					 .tag = asked->tag, .flags = asked->flags };
	AUTO_CLOSE int manifest = write_manifest(sandbox, is_incremental, err);
	char program[PATH_MAX];
	int ends[2];

	if (manifest < 0 || program_find(HELPER_SNAPSHOT, program, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[0];
	saving->copies = ends[1];
	setsockopt(saving->copies, SOL_SOCKET, SO_SNDBUF, &(int){ STREAM_BUFFER_BYTES },
		   sizeof(int));
	saving->copy_flags = (is_incremental ? 0 : MONITOR_ALL) |
			     (saving->kind == ORDER_MIGRATE && !sandbox->record.config.read_only
				      ? MONITOR_WITH_ROOT
				      : 0);
	return helper_start(
		&saving->helper, program, &request,
		(int[REQUEST_FD_COUNT]){ sandbox->directory.fd, manifest, theirs, asked->fds[0] },
		err);
}

void saving_end_helper(struct saving *saving)
{
	if (saving->helper.pidfd >= 0)
		pidfd_send_signal(saving->helper.pidfd, SIGKILL, NULL, 0);
	helper_close(&saving->helper);
	fd_close(&saving->copies);
	saving->deadline_ns = CLOCK_NEVER;
}

int saving_explain(const struct sandbox *sandbox, struct error *err)
{
	const struct saving *saving = &sandbox->saving;

	if (saving->kind == ORDER_SLEEP)
		return fail_within(err,
				   "cannot put the sandbox %s to sleep: ", sandbox->directory.name);
	if (saving->kind == ORDER_MIGRATE)
		return fail_within(err,
				   "cannot migrate the sandbox %s to %s: ", sandbox->directory.name,
				   saving->name);
	return fail_within(err, "cannot %s the sandbox %s: ",
			   saving->is_for_fork	 ? "fork"
			   : saving->is_for_diff ? "read the disk of"
						 : "make a snapshot of",
			   sandbox->directory.name);
}

static int log_intent(struct sandbox *sandbox, struct error *err)
{
	const struct saving *saving = &sandbox->saving;

	if (saving->kind == ORDER_SLEEP)
		return 0;
	if (saving->kind == ORDER_MIGRATE)
		return events_record(&sandbox->events, EVENT_MIGRATE,
				     json_pack("{so}", "destination", json_text(saving->name)),
				     err);
	return events_record(&sandbox->events, EVENT_SAVE,
			     json_pack("{ss so*}", "for",
				       saving->is_for_fork   ? "fork"
				       : saving->is_for_diff ? "diff"
							     : "snapshot",
				       "name",
				       saving->is_for_diff ? NULL : json_text(saving->name)),
			     err);
}

int saving_begin(struct sandbox *sandbox, struct request *request, struct error *err)
{
	const struct request *asked = request ?: &(struct request){ ORDER_SLEEP, .fds = { -1 } };
	struct saving *saving = &sandbox->saving;

	*saving = (struct saving){ asked->kind,
				   asked->flags & VMM_SNAPSHOT_DISK_ONLY,
				   asked->flags & REQUEST_FOR_FORK,
				   asked->flags & REQUEST_FOR_DIFF,
				   .helper = HELPER_NONE,
				   .copies = -1,
				   .ticket = saving->ticket + 1,
				   .deadline_ns = CLOCK_NEVER };
	snprintf(saving->name, sizeof(saving->name), "%s", asked->source ?: "");
	if (check(sandbox, saving, err) < 0) {
		err->code = VMM_ERROR_STATE;
		return saving_explain(sandbox, err);
	}
	if (log_intent(sandbox, err) == 0 && start_helper(sandbox, asked, err) == 0)
		return 0;
	saving_end_helper(saving);
	return saving_explain(sandbox, err);
}
