/*
 * The side at which a sandbox arrives; send.c has the exchange. It is a creation like any other, so
 * it is undone if we fail or are killed. Its monitor is made ready while the guest still runs.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "intake.h"
#include "message.h"
#include "rpc.h"
#include "work.h"

#define LOG "log"

static struct intake intake = { .title = "the link" };
static struct chunks out;
static struct rpc supervisor;

static int say(enum chunk_kind kind, const char *text, struct error *err)
{
	return chunks_write(&out, kind, 0, text, strlen(text), err) < 0
		       ? fail_within(err, "the link ")
		       : 0;
}

static void pass_warning(void *context, const char *message)
{
	struct error ignored;

	(void)context;
	say(CHUNK_WARNING, message, &ignored);
}

static int await_reply(enum reply_kind kind, struct error *err)
{
	do
		if (rpc_receive(&supervisor, err) < 0)
			return -1;
	while (supervisor.reply.kind != kind);
	return 0;
}

static void have_supervisor_proceed(void)
{
	message_send(supervisor.helper.socket, &(struct control){ .kind = CONTROL_PROCEED },
		     sizeof(struct control), NULL, 0);
}

static int make_place(const struct receive_migration_request *request, int directory,
		      struct error *err)
{
	static char memory[CHAIN_TEXT_BYTES];
	struct record *record = &intake.checkpoint.record;

	intake.log = openat(directory, LOG, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (intake.log < 0)
		return fail_errno(err, "cannot make a file in " HOME_IN_WORDS);
	if (intake_begin(&intake, directory, NULL, err) < 0 ||
	    home_check_name("sandbox", record->config.name, err) < 0)
		return -1;
	if (intake.checkpoint.disk_only)
		return fail(err, "what has come is a snapshot; give it to `vmm snapshot import`");
	record->top = intake.disk.layer.fd < 0 ? NULL : intake.disk.link.file;
	record->memory = chain_format(&(struct chain){ 1, { intake.memory.link } }, memory);
	records_free_name(record->config.name);
	if (checkpoint_save(directory, &intake.checkpoint, false, err) < 0 ||
	    rpc_spawn(&supervisor, HELPER_SUPERVISOR,
		      REQUEST(incoming_migration_request, request->host_environment, { directory }),
		      err) < 0)
		return -1;
	return await_reply(REPLY_STEP, err);
}

static int take_guest(int directory, struct error *err)
{
	int result;

	intake.chunks.timeout_ms = WORK_LINK_TIMEOUT_MS;
	do
		result = say(CHUNK_PROCEED, "", err) < 0 ? -1 : intake_go_on(&intake, err);
	while (result > 0);
	if (result < 0 || draft_finish(&intake.disk, err) < 0 ||
	    draft_finish(&intake.memory, err) < 0 ||
	    checkpoint_save(directory, &intake.checkpoint, false, err) < 0)
		return -1;
	draft_close(&intake.memory);
	have_supervisor_proceed();
	return await_reply(REPLY_STARTED, err);
}

/* It replaces the one that an earlier stay has left here, and holds all that was in that. */
static int install_log(int directory, struct error *err)
{
	AUTO_CLOSE int logs = home_open(HOME_LOGS, err);
	char file[NAME_MAX];

	record_name_log(&intake.checkpoint.record, file);
	if (logs >= 0 && renameat(directory, LOG, logs, file) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	return MIN(logs, 0);
}

static int let_run(int directory, struct error *err)
{
	if (say(CHUNK_PROCEED, "", err) < 0)
		return -1;
	if (chunks_read(&intake.chunks, err) != CHUNK_PROCEED)
		return fail(err, "the sender has not let go of the sandbox");
	if (install_log(directory, err) < 0)
		return -1;
	have_supervisor_proceed();
	if (rpc_finish(&supervisor, err) < 0)
		return -1;
	if ((intake.disk.layer.fd >= 0 && fsync(intake.disk.layer.fd) < 0) || fsync(intake.log) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	draft_close(&intake.disk);
	return say(CHUNK_PROCEED, "", err);
}

int work_receive(const struct receive_migration_request *request, struct error *err)
{
	int directory = request->fds.draft;
	struct error ignored;

	intake.chunks.fd = request->fds.input;
	out.fd = request->fds.output;
	rpc_init(&supervisor, (struct api_listener){ pass_warning, NULL });
	if (make_place(request, directory, err) == 0 && take_guest(directory, err) == 0 &&
	    let_run(directory, err) == 0)
		return 0;
	/* Its final reply comes when the sandbox has gone, so that the sender can try again. */
	if (supervisor.helper.socket >= 0 && shutdown(supervisor.helper.socket, SHUT_WR) == 0)
		rpc_finish(&supervisor, &ignored);
	say(CHUNK_ERROR, err->text, &ignored);
	return -1;
}
