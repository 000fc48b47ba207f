/* Both ends of a migration. The transport, such as ssh, is the caller's child, on its terminal. */
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "environment.h"
#include "fd.h"
#include "program.h"
#include "rpc.h"
#include "snapshot.h"
#include "snapshot_protocol.h"
#include "text.h"

#define EXIT_TIMEOUT_MS 5000

struct transport {
	struct helper process;
	int stderr_file;
};

static int start_transport(struct transport *transport, const char *destination, struct error *err)
{
	const char *command = text_after(destination, "exec:");
	const char *const shell[] = { "/bin/sh", "-c", command, NULL };
	const char *const ssh[] = { "ssh", "-T", "--", destination, "vmm", "receive", NULL };
	int ends[2];

	if (!(command ?: destination)[0])
		return fail_as(err, VMM_ERROR_INVALID,
			       "the destination is [USER@]HOST, or exec:COMMAND");
	transport->stderr_file = memfd_create("stderr_file", MFD_CLOEXEC);
	if (transport->stderr_file < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	AUTO_CLOSE int theirs = ends[1];
	transport->process.socket = ends[0];
	transport->process.pidfd = program_start(&(struct program){
		command ? shell : ssh, .fds = { theirs, theirs, transport->stderr_file }, 3 });
	if (transport->process.pidfd < 0)
		return fail_errno(err, "cannot run %s",
				  command ? shell[0] : "ssh, of the package openssh-client");
	return 0;
}

static void end_transport(struct transport *transport)
{
	struct pollfd ended = { .fd = transport->process.pidfd, .events = POLLIN };

	if (transport->process.socket >= 0)
		shutdown(transport->process.socket, SHUT_RDWR);
	if (ended.fd >= 0 && TEMP_FAILURE_RETRY(poll(&ended, 1, EXIT_TIMEOUT_MS)) == 0)
		pidfd_send_signal(ended.fd, SIGKILL, NULL, 0);
	helper_close(&transport->process);
}

/* Its last line may say why the link has failed. */
static void warn_of_last_line(int stderr_file, struct api_listener listener)
{
	char text[512] = "", safe[TEXT_MESSAGE_BYTES] = "";
	off_t size = lseek(stderr_file, 0, SEEK_END);
	ssize_t end = fd_read_at(stderr_file, text, sizeof(text) - 1,
				 (uint64_t)MAX(size - (off_t)sizeof(text) + 1, 0));

	while (end > 0 && strchr("\r\n", text[end - 1]))
		text[--end] = '\0';
	const char *newline = strrchr(text, '\n'), *line = newline ? newline + 1 : text;
	text_append_escaped(safe, sizeof(safe), line, strlen(line));
	if (safe[0] && listener.warn)
		listener.warn(listener.context, safe);
}

int vmm_migrate(struct vmm_sandbox *sandbox, const struct vmm_migration *migration,
		struct vmm_error *error)
{
	struct transport transport = { HELPER_NONE, -1 };
	struct vmm_migration ours = { 0 };
	AUTO_CLOSE_RPC struct rpc rpc;
	struct error err;

	rpc_init(&rpc, sandbox->listener);
	if (api_take(&ours, sizeof(ours), migration, &err) < 0)
		return api_result(-1, &err, error);
	bool failed =
		start_transport(&transport, ours.destination ?: "", &err) < 0 ||
		rpc_connect(&rpc,
			    REQUEST(migrate_request, api_address(sandbox), ours.destination,
				    ours.tap, ours.rootfs, .fds.link = transport.process.socket),
			    &err) < 0 ||
		rpc_finish(&rpc, &err) < 0;
	end_transport(&transport);
	/* The other end's own refusal has come over the link. */
	if (failed && err.code != VMM_ERROR_STATE)
		warn_of_last_line(transport.stderr_file, sandbox->listener);
	fd_close(&transport.stderr_file);
	return api_result(failed ? -1 : 0, &err, error);
}

int vmm_receive(int input, int output, struct vmm_error *error)
{

	AUTO_END_DRAFT struct snapshot_draft draft;
	struct environment selected;
	struct error err;

	if (snapshot_begin_draft(&draft, NULL, &err) < 0)
		return api_result(-1, &err, error);
	if (input < 0 || output < 0)
		return api_result(fail_as(&err, VMM_ERROR_INVALID, "there is no such descriptor"),
				  &err, error);
	/* With an unnamed network, this lends the proxy variables and no secret. */
	const char *const *proxies =
		environment_select(&(struct vmm_config){ .network = "" }, NULL, &selected);
	int result = snapshots_ask(
		REQUEST(receive_migration_request, proxies, { input, output, draft.fd }), &err);
	return api_result(result, &err, error);
}
