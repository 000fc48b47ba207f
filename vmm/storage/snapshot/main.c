/*
 * vmm-snapshot: writes and reads the files of saved sandboxes. Of what a monitor sends, it reads
 * only the framing, and copies the rest. A stream from another host goes to the jailed vmm-decode.
 */
#include <sys/prctl.h>

#include "confine.h"
#include "handlers.h"
#include "helper.h"
#include "reply.h"

static int handle_for_supervisor(struct request request, struct error *err)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGIO, SIG_IGN); /* It would only say that a lease is about to be broken. */
	if (request.type == &save_snapshot_request_type)
		return handle_save_snapshot(request.body, err);
	if (request.type == &save_sleeper_request_type)
		return handle_save_sleeper(request.body, err);
	return handle_save_migration(request.body, err);
}

static int handle(struct request request, struct error *err)
{
	/* Only these two start a decoder, and the second a supervisor too. */
	bool has_children = request.type == &import_snapshot_request_type ||
			    request.type == &receive_migration_request_type;

	confine(has_children ? CONFINE_PARENT : CONFINE_OFFLINE);
	if (request.type == &save_snapshot_request_type ||
	    request.type == &save_sleeper_request_type ||
	    request.type == &save_migration_request_type)
		return handle_for_supervisor(request, err);
	helper_follow_caller(NULL);
	if (request.type == &export_snapshot_request_type)
		return handle_export(request.body, err);
	if (request.type == &import_snapshot_request_type)
		return handle_import(request.body, err);
	if (request.type == &receive_migration_request_type)
		return handle_receive(request.body, err);
	return handle_verify(((const struct verify_snapshot_request *)request.body)->name, err);
}

int main(void)
{
	struct error err;

	vmm_set_names(NULL); /* Our caller chooses the names in the messages that we pass on. */
	reply_result(HELPER_CLIENT_FD, handle(helper_begin(snapshot_request_types), &err), &err);
	return EXIT_SUCCESS;
}
