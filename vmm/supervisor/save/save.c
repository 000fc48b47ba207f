#include "save.h"

#include <sys/pidfd.h>
#include <sys/socket.h>

#include "disks.h"
#include "fd.h"
#include "manifest.h"
#include "message.h"
#include "snapshot_protocol.h"
#include "steps.h"

#define STREAM_BUFFER_BYTES (1024 * 1024)

void save_init(struct save *save)
{
	save->helper = HELPER_NONE;
	save->copies = save->tasks_file = -1;
}

static int check(const struct save *save, struct error *err)
{
	const struct record *record = save->of.writer->record;
	const struct vmm_config *config = &record->config;

	if (!record->is_persistent)
		return fail(err, "%s",
			    !save->of.is_run	? "it is still being created"
			    : save->is_for_diff ? "it is a run; use `--evidence`, or `vmm create`"
						: "it is a run; use `vmm create`");
	if (save->kind != SAVE_SLEEP && !save->is_for_diff &&
	    (config_has_writable(config->disks) || config_has_writable(config->volumes)))
		return fail(err, "it has a writable `--disk` or volume, which would not go along; "
				 "give those with :ro");
	if (save->is_for_fork && config->tap)
		return fail(err, "it has a `--tap`, which only one sandbox can have");
	if (!save->is_disk_only && disks_have_scratch(&save->of.guest->config))
		return fail(
			err,
			"it reads an ext4 that was not shut down cleanly, through a layer that is "
			"thrown away; have a writer mount that once");
	return 0;
}

static int log_intent(const struct save *save, struct error *err)
{
	const char *purpose = save->is_for_fork ? "fork" : save->is_for_diff ? "diff" : "snapshot";

	if (save->kind == SAVE_SLEEP)
		return 0;
	if (save->kind == SAVE_MIGRATION)
		return events_record(save->of.events, EVENT_MIGRATE,
				     json_pack("{so}", "destination", json_text(save->name)), err);
	return events_record(save->of.events, EVENT_SAVE,
			     json_pack("{ss so*}", "for", purpose, "name",
				       save->is_for_diff ? NULL : json_text(save->name)),
			     err);
}

static int send_request(struct save *save, const struct save_spec *spec, struct save_fds fds,
			struct error *err)
{
	bool copies_all = save->copy_flags & MONITOR_ALL;
	struct save_snapshot_request snapshot = { spec->draft, spec->flags, copies_all, fds };
	struct save_sleeper_request sleeper = { copies_all, fds };
	struct save_migration_request migration = { spec->tap, spec->rootfs, { fds, spec->link } };
	const struct request requests[] = {
		[SAVE_SNAPSHOT] = REQUEST_OF(save_snapshot_request, &snapshot),
		[SAVE_SLEEP] = REQUEST_OF(save_sleeper_request, &sleeper),
		[SAVE_MIGRATION] = REQUEST_OF(save_migration_request, &migration),
	};

	return helper_start(&save->helper, HELPER_SNAPSHOT, requests[save->kind], err);
}

static int start_helper(struct save *save, const struct save_spec *spec, struct error *err)
{
	const struct record_writer *writer = save->of.writer;
	bool migrates = save->kind == SAVE_MIGRATION;
	bool is_incremental =
		!save->is_disk_only && !migrates && save->of.guest->can_save_incrementally;
	AUTO_CLOSE int manifest = manifest_write(save, is_incremental, err);
	int ends[2];

	if (manifest < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[0];
	save->copies = ends[1];
	setsockopt(save->copies, SOL_SOCKET, SO_SNDBUF, &(int){ STREAM_BUFFER_BYTES }, sizeof(int));
	save->copy_flags = (is_incremental && save->of.guest->dirty_log.is_on ? 0 : MONITOR_ALL) |
			   (migrates && !writer->record->config.read_only ? MONITOR_WITH_ROOT : 0);
	return send_request(save, spec, (struct save_fds){ writer->directory.fd, manifest, theirs },
			    err);
}

static void end_helper(struct save *save)
{
	if (save->helper.pidfd >= 0)
		pidfd_send_signal(save->helper.pidfd, SIGKILL, NULL, 0);
	helper_close(&save->helper);
	fd_close(&save->copies);
	session_seal(save->tasks_file);
	fd_close(&save->tasks_file);
	save->deadline_ns = CLOCK_NEVER;
}

/* Says in front of ERR what was being done, and returns -1. */
static int explain(const struct save *save, struct error *err)
{
	const char *name = save->of.writer->directory.name;

	if (save->kind == SAVE_SLEEP)
		return fail_within(err, "cannot put the sandbox %s to sleep: ", name);
	if (save->kind == SAVE_MIGRATION)
		return fail_within(err, "cannot migrate the sandbox %s to %s: ", name, save->name);
	return fail_within(err, "cannot %s the sandbox %s: ",
			   save->is_for_fork   ? "fork"
			   : save->is_for_diff ? "read the disk of"
					       : "make a snapshot of",
			   name);
}

int save_begin(struct save *save, const struct save_source *source, const struct save_spec *spec,
	       struct error *err)
{
	*save = (struct save){ .of = *source,
			       .kind = spec->kind,
			       .is_disk_only = spec->flags & VMM_SNAPSHOT_DISK_ONLY,
			       .is_for_fork = spec->flags & SNAPSHOT_FOR_FORK,
			       .is_for_diff = spec->flags & SNAPSHOT_FOR_DIFF,
			       .helper = HELPER_NONE,
			       .copies = -1,
			       .tasks_file = -1,
			       .id = save->id + 1,
			       .deadline_ns = CLOCK_NEVER };
	snprintf(save->name, sizeof(save->name), "%s", spec->name ?: "");
	if (check(save, err) < 0) {
		err->code = VMM_ERROR_STATE;
		return explain(save, err);
	}
	if (log_intent(save, err) == 0 && start_helper(save, spec, err) == 0)
		return 0;
	end_helper(save);
	return explain(save, err);
}

/* A fork's children get the values of the secrets, which no stored file ever has. */
static int write_inheritance(const struct network_config *net_config, struct error *err)
{
	const struct vmm_config lent = { .host_environment =
						 net_config ? net_config->variables : NULL };
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (fields_write(inheritance_fields, &lent, &text, &size, err) < 0)
		return -1;
	int file = fd_holding(text, size);
	explicit_bzero(text, size);
	return file < 0 ? fail_errno(err, "cannot make a file in memory") : file;
}

static json_t *count_pause(const struct save *save)
{
	return json_count(save->pause_ns / 1000);
}

static int finish_snapshot(struct save *save, struct error *err)
{
	struct record_writer *writer = save->of.writer;
	AUTO_CLOSE int inheritance =
		save->is_for_fork ? write_inheritance(save->of.network->config, err) : -1;

	memcpy(writer->frozen, save->frozen, sizeof(writer->frozen));
	record_writer_save(writer, NULL);
	if (save->is_for_fork && inheritance < 0)
		return -1;
	if (!save->is_for_diff &&
	    events_record(save->of.events, EVENT_SNAPSHOT,
			  json_pack("{so sb sb so}", "name", json_text(save->name), "fork",
				    save->is_for_fork, "disk_only", save->is_disk_only, "pause_us",
				    count_pause(save)),
			  err) < 0)
		return -1;
	record_writer_sweep(writer);
	clients_finish(save->of.clients, WAIT_SAVED, 0, inheritance, NULL);
	return SAVE_NO_EVENT;
}

/* Returns an enum save_event, or -1. So do the next two. */
static int finish(struct save *save, struct error *err)
{
	end_helper(save);
	if (save->memory[0]) {
		memcpy(save->of.writer->memory, save->memory, sizeof(save->memory));
		save->of.guest->can_save_incrementally = true;
	}
	if (save->kind == SAVE_SNAPSHOT)
		return finish_snapshot(save, err);
	if (save->kind == SAVE_SLEEP)
		return SAVE_CHECKPOINTED;
	events_record(save->of.events, EVENT_MIGRATED,
		      json_pack("{so so so}", "destination", json_text(save->name), "pause_us",
				count_pause(save), "held_percent", json_count(save->hold_percent)),
		      NULL);
	return SAVE_MIGRATED;
}

static int receive_reply(struct save *save, struct error *err)
{
	static struct reply reply;

	save->has_reply = false;
	if (message_receive(save->helper.socket, &reply, sizeof(reply), NULL, 0) <= 0)
		return fail_as(err, VMM_ERROR_INTERNAL, HELPER_SNAPSHOT " was killed");
	if (reply.kind == REPLY_ERROR)
		return fail_as(err, (int)reply.value, "%s", reply.text);
	if (reply.kind == REPLY_EXIT)
		return finish(save, err);
	if (reply.kind == REPLY_WARNING)
		clients_warn(save->of.clients, WAIT_SAVED, reply.text);
	return reply.kind == REPLY_STEP && steps_take(save, &reply, err) < 0 ? -1 : SAVE_NO_EVENT;
}

static int advance(struct save *save, struct error *err)
{
	if (save->kind != SAVE_SLEEP && save->phase != SAVE_HANDED_OVER &&
	    !clients_count(save->of.clients, WAIT_SAVED))
		return fail(err, "its caller has gone");
	int event = save->has_reply ? receive_reply(save, err) : SAVE_NO_EVENT;
	if (event < 0 || !save_is_under_way(save))
		return event;
	return steps_advance(save, err) < 0 ? -1 : SAVE_NO_EVENT;
}

/* Returns whether the guest is left paused, because it may be running on another host. */
static bool give_up(struct save *save, struct error *err)
{
	struct record_writer *writer = save->of.writer;
	const struct guest *guest = save->of.guest;

	end_helper(save);
	if (save->phase == SAVE_PAUSING_SESSION)
		session_send(&save->of.tasks->session, SESSION_RESUME, 0, 0);
	explain(save, err);
	if (save->phase == SAVE_HANDED_OVER)
		text_append(err->text, sizeof(err->text),
			    "; it may be running there, so it will not run here. If it is not, "
			    "use `vmm wake --force %s`",
			    writer->directory.name);
	else if (save->kind == SAVE_MIGRATION)
		writer->moved_to[0] = '\0';
	if (!writer->moved_to[0])
		steps_resume_guest(save);
	if (guest && !guest->can_save_incrementally)
		writer->memory[0] = '\0';
	/* After any other failure, the stored record may name a layer that we do not. */
	if (record_writer_save(writer, NULL) == 0 || errno == ENOSPC || errno == EDQUOT)
		record_writer_sweep(writer);
	events_record_reason(save->of.events, EVENT_SAVE_FAILED, err->text);
	clients_finish(save->of.clients, WAIT_SAVED, -1, -1, err);
	return guest && writer->moved_to[0];
}

/* A guest that must not run here is put to sleep. If that fails too, its disk at least is kept. */
void save_fail(struct save *save, struct error *err)
{
	const struct save_source source = save->of;

	if (give_up(save, err) &&
	    (save->kind == SAVE_SLEEP ||
	     save_begin(save, &source, &(struct save_spec){ .kind = SAVE_SLEEP }, err) < 0))
		guest_switch_off(source.guest);
}

void save_cancel(struct save *save, const char *why)
{
	struct error err;

	if (!save_is_under_way(save))
		return;
	(void)fail_as(&err, VMM_ERROR_STATE, "%s", why);
	if (give_up(save, &err))
		guest_switch_off(save->of.guest);
}

void save_watch(struct save *save, struct pollset *set)
{
	pollset_add(set, save->helper.socket, POLLIN, &save->has_reply);
	if (save_is_under_way(save))
		pollset_add_deadline(set, save->deadline_ns);
}

enum save_event save_pump(struct save *save)
{
	struct error err;
	int event = save_is_under_way(save) ? advance(save, &err) : SAVE_NO_EVENT;

	if (event >= 0)
		return (enum save_event)event;
	save_fail(save, &err);
	return SAVE_NO_EVENT;
}
