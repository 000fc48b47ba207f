/*
 * vmm-snapshot: writes and reads the files of saved sandboxes. Of what a guest or its monitor has
 * sent, it reads only the framing. The rest it copies.
 */
#include <sys/prctl.h>

#include "helper.h"
#include "reply.h"
#include "work.h"

static const struct {
	work_fn *run;
	bool is_for_supervisor;
} works[] = {
	[ORDER_SNAPSHOT] = { work_snapshot, true },
	[ORDER_SLEEP] = { work_sleep, true },
	[ORDER_MIGRATE] = { work_migrate, true },
	[ORDER_VERIFY] = { work_verify, false },
	[ORDER_EXPORT] = { work_export, false },
	[ORDER_IMPORT_SNAPSHOT] = { work_import, false },
	[ORDER_RECEIVE] = { work_receive, false },
};

int main(void)
{
	static struct request request;
	struct error err;

	helper_begin(&request);
	if (request.kind >= ARRAY_LEN(works) || !works[request.kind].run)
		return EXIT_FAILURE;
	if (works[request.kind].is_for_supervisor) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGIO, SIG_IGN); /* a lease is about to be broken */
	} else {
		helper_follow_caller(NULL);
	}
	reply_result(HELPER_CLIENT_FD, works[request.kind].run(&request, &err), &err);
	return EXIT_SUCCESS;
}
