/* The supervisor: one for each sandbox. It opens everything, and trusts nothing that it starts. */
#include <sys/resource.h>
#include <unistd.h>

#include "doctor.h"
#include "make_volume.h"
#include "reply.h"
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

/* One that may outlive its caller must not be left for the caller to reap. */
static int leave_parent(struct error *err)
{
	pid_t pid = fork();

	if (pid > 0)
		_exit(EXIT_SUCCESS);
	return pid < 0 ? fail_errno(err, "cannot start a supervisor") : 0;
}

int main(void)
{
	static struct request request;
	struct error err;
	int result = 0;

	helper_begin(&request);
	allow_many_files();
	if (request.kind == ORDER_DOCTOR) {
		reply_text(HELPER_CLIENT_FD, REPLY_EXIT, doctor_examine() ? DOCTOR_CAN_BOOT : 0,
			   "%s", "");
		return EXIT_SUCCESS;
	}
	if (request.kind == ORDER_MAKE_VOLUME) {
		result = make_volume(request.config.name, request.config.disk_bytes, &err);
	} else if (request.kind == ORDER_RUN || (result = leave_parent(&err)) == 0) {
		sandbox_serve(&request);
		return EXIT_SUCCESS;
	}
	reply_result(HELPER_CLIENT_FD, result, &err);
	return EXIT_SUCCESS;
}
