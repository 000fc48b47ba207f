/* The supervisor: one for each sandbox. It opens everything, and trusts nothing that it starts. */
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include "cache_kernel.h"
#include "doctor.h"
#include "helper.h"
#include "loop.h"
#include "make_volume.h"
#include "reply.h"
#include "supervisor_protocol.h"

/* A thousand vsock connections pass through here, and the monitor inherits the limit. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* A supervisor that may outlive its caller forks, so that the caller need not reap it. */
static int leave_parent(struct error *err)
{
	pid_t pid = fork();

	if (pid > 0)
		_exit(EXIT_SUCCESS);
	return pid < 0 ? fail_errno(err, "cannot start a supervisor") : 0;
}

int main(void)
{
	struct request request = helper_begin(supervisor_request_types);
	struct error err;

	allow_many_files();
	if (request.type == &examine_host_request_type) {
		reply_text(HELPER_CLIENT_FD, REPLY_EXIT, doctor_examine(), "%s", "");
	} else if (request.type == &make_volume_request_type) {
		const struct make_volume_request *volume = request.body;

		reply_result(HELPER_CLIENT_FD, make_volume(volume->name, volume->size_bytes, &err),
			     &err);
	} else if (request.type == &cache_kernel_request_type) {
		if (leave_parent(&err) < 0 || cache_kernel(request.body, &err) < 0)
			syslog(LOG_USER | LOG_INFO, "cannot cache a kernel: %s", err.text);
	} else if (request.type == &run_request_type || leave_parent(&err) == 0) {
		loop_serve(request);
	} else {
		reply_result(HELPER_CLIENT_FD, -1, &err);
	}
	return EXIT_SUCCESS;
}
