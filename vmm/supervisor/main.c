/* The supervisor: one for each sandbox. It opens everything, and trusts nothing that it starts. */
#include <signal.h>
#include <sys/resource.h>

#include "doctor.h"
#include "message.h"
#include "report.h"
#include "sandbox.h"

/* A thousand vsock connections pass through here, and the monitor inherits the limit. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int main(void)
{
	static struct request request;
	struct order order;
	struct error err;
	int fds[ORDER_RUN_FDS];

	if (message_receive(SUPERVISOR_CLIENT_FD, &order, sizeof(order), fds, ARRAY_LEN(fds)) !=
	    sizeof(order)) {
		fputs("vmm-supervisor: only libvmm starts this program\n", stderr);
		return STATUS_FAILED;
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	allow_many_files();

	if (order.kind == ORDER_DOCTOR)
		doctor_examine();
	else if (request_read(fds[ORDER_RUN_REQUEST], &request, &err) < 0)
		report(REPORT_ERROR, VMM_ERROR_INTERNAL, "%s", err.text);
	else
		sandbox_run(&request, fds);
	return EXIT_SUCCESS;
}
