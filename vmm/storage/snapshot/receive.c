/*
 * The receiving side of a migration; send.c describes the exchange. To the supervisor this is a
 * creation like any other, so it is undone if we fail or are killed. The monitor is made ready
 * while the guest still runs on the sender.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fd.h"
#include "handlers.h"
#include "incoming.h"
#include "message.h"
#include "rpc.h"

#define LOG "log"

static struct incoming incoming;
static int log_file;
static struct chunks out;
static struct rpc supervisor;

static int send_chunk(enum chunk_kind kind, const char *text, struct error *err)
{
	return chunks_write(&out, kind, 0, text, strlen(text), err) < 0
		       ? fail_within(err, "the link ")
		       : 0;
}

static void pass_warning(void *context, const char *message)
{
	struct error ignored;

	(void)context;
	send_chunk(CHUNK_WARNING, message, &ignored);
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

static int prepare_sandbox(const struct receive_migration_request *request, int directory,
			   struct error *err)
{
	static char memory[CHAIN_TEXT_BYTES];
	struct record *record = &incoming.checkpoint.record;

	log_file = openat(directory, LOG, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (log_file < 0)
		return fail_errno(err, "cannot make a file in " HOME_IN_WORDS);
	if (incoming_begin(&incoming, request->fds.input, directory, log_file, NULL, err) < 0 ||
	    home_check_name("sandbox", record->config.name, err) < 0)
		return -1;
	if (incoming.checkpoint.disk_only)
		return fail(err, "what has come is a snapshot; give it to `vmm snapshot import`");
	record->top = incoming.disk.layer.fd < 0 ? NULL : incoming.disk.link.file;
	record->memory = chain_format(&(struct chain){ 1, { incoming.memory.link } }, memory);
	records_free_name(record->config.name);
	if (checkpoint_save(directory, &incoming.checkpoint, false, err) < 0 ||
	    rpc_spawn(&supervisor, HELPER_SUPERVISOR,
		      REQUEST(incoming_migration_request, request->host_environment, { directory }),
		      err) < 0)
		return -1;
	return await_reply(REPLY_STEP, err);
}

static int take_guest(int directory, struct error *err)
{
	int result;

	do
		result = send_chunk(CHUNK_PROCEED, "", err) < 0
				 ? -1
				 : incoming_wait(&incoming,
						 BIT(DECODER_PROCEED) | BIT(DECODER_STATE), err);
	while (result == DECODER_PROCEED);
	if (result < 0 || checkpoint_save(directory, &incoming.checkpoint, false, err) < 0)
		return -1;
	draft_close(&incoming.memory);
	have_supervisor_proceed();
	return await_reply(REPLY_STARTED, err);
}

/* The new log replaces the one from an earlier stay on this host, and contains all of that. */
static int install_log(int directory, struct error *err)
{
	AUTO_CLOSE int logs = home_open(HOME_LOGS, err);
	char file[NAME_MAX];

	record_name_log(&incoming.checkpoint.record, file);
	if (logs >= 0 && renameat(directory, LOG, logs, file) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	return MIN(logs, 0);
}

static int let_run(int directory, struct error *err)
{
	if (send_chunk(CHUNK_PROCEED, "", err) < 0 ||
	    incoming_wait(&incoming, BIT(DECODER_PROCEED), err) < 0 ||
	    install_log(directory, err) < 0)
		return -1;
	have_supervisor_proceed();
	/* This takes a while, so it comes after the guest's pause. */
	jail_end(&incoming.decoder);
	if (rpc_finish(&supervisor, err) < 0)
		return -1;
	if ((incoming.disk.layer.fd >= 0 && fsync(incoming.disk.layer.fd) < 0) ||
	    fsync(log_file) < 0)
		return fail_errno(err, "cannot write to " HOME_IN_WORDS);
	draft_close(&incoming.disk);
	return send_chunk(CHUNK_PROCEED, "", err);
}

int handle_receive(const struct receive_migration_request *request, struct error *err)
{
	int directory = request->fds.draft;
	struct error ignored;

	out.fd = request->fds.output;
	rpc_init(&supervisor, (struct api_listener){ pass_warning, NULL });
	if (prepare_sandbox(request, directory, err) == 0 && take_guest(directory, err) == 0 &&
	    let_run(directory, err) == 0)
		return 0;
	jail_end(&incoming.decoder);
	/* Its final reply comes when the sandbox has gone, so that the sender can try again. */
	if (supervisor.helper.socket >= 0 && shutdown(supervisor.helper.socket, SHUT_WR) == 0)
		rpc_finish(&supervisor, &ignored);
	send_chunk(CHUNK_ERROR, err->text, &ignored);
	return -1;
}
