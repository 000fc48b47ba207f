/*
 * vmm-doctor: the part of `vmm doctor` that does a user's work through vmm.h, so that each jailed
 * program runs with this host's libraries, kernel and security policy. It has a state directory of
 * its own inside the real one, and so on the same file system, which it removes at the end. Every
 * step has a time limit, so it goes on to that end even if its caller has gone.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "doctor_protocol.h"
#include "fd.h"
#include "helper.h"
#include "home.h"
#include "locate.h"
#include "reply.h"
#include "text.h"
#include "tree.h"

#define NAME "doctor" /* The image, the sandbox and the program in it have this name. */
#define WORD "well"
#define TIMEOUT_MS 60000
#define GUEST_MEMORY_BYTES (128 * MIB)
#define MAX_FILE_BYTES (64 * MIB)

#define CALL(err, function, ...) \
	(function(__VA_ARGS__, &last_error) < 0 ? fail(err, "%s", last_error.message) : 0)

static struct vmm_error last_error;

struct trial {
	char home[PATH_MAX];
	int directory; /* It is `home`, with a lock that keeps `vmm gc` from removing it. */
	struct vmm_sandbox *sandbox;
	int tether;
	struct error warning; /* This step's last warning may explain its failure. */
};

static const char *path_of(const struct trial *trial, const char *name, char path[PATH_MAX])
{
	path[0] = '\0';
	text_append(path, PATH_MAX, "%s/%s", trial->home, name);
	return path;
}

static int create_file(const struct trial *trial, const char *name, struct error *err)
{
	int fd = openat(trial->directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRWXU);

	return fd < 0 ? fail_errno(err, "cannot make a file in " HOME_IN_WORDS) : fd;
}

static int write_file(const struct trial *trial, const char *name, const void *data, size_t size,
		      struct error *err)
{
	AUTO_CLOSE int fd = create_file(trial, name, err);

	if (fd < 0)
		return -1;
	return fd_write_all(fd, data, size) < 0 ? fail_errno(err, "cannot write in " HOME_IN_WORDS)
						: 0;
}

static int check_file(const struct trial *trial, const char *name, const char *expected,
		      struct error *err)
{
	char path[PATH_MAX], text[4 * KIB];

	if (file_read_text(path_of(trial, name, path), text, sizeof(text)) < 0)
		return fail_errno(err, "cannot read the result");
	return strstr(text, expected) ? 0 : fail(err, "the result is wrong");
}

static int import_image(struct trial *trial, struct error *err)
{
	char path[PATH_MAX];
	size_t size;

	if (locate_helper("vmm-doctor-guest", path, err) < 0)
		return -1;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *program = fd < 0 ? NULL : fd_read_all(fd, MAX_FILE_BYTES, &size);
	if (!program || mkdirat(trial->directory, "root", S_IRWXU) < 0)
		return fail_errno(err, "cannot copy %s", path);
	if (write_file(trial, "root/" NAME, program, size, err) < 0)
		return -1;
	return CALL(err, vmm_image_import, path_of(trial, "root", path), NAME, NULL);
}

static int start_program(struct trial *trial, const char *port, struct vmm_task **task,
			 struct error *err)
{
	const struct vmm_command command = { sizeof(command),
					     (const char *[]){ "/" NAME, port, WORD, NULL },
					     .timeout_ms = TIMEOUT_MS };

	return CALL(err, vmm_exec, trial->sandbox, &command, task);
}

static int finish_program(struct vmm_task *task, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };
	int outcome = CALL(err, vmm_task_wait, task, &result);

	if (outcome == 0 && result.status != 0)
		outcome = fail(err, "%s",
			       result.reason[0] ? result.reason : "the guest's program has failed");
	vmm_task_free(task);
	return outcome;
}

static void keep_warning(void *context, const char *message)
{
	error_set(context, 0, " (%s)", message);
}

static int boot_guest(struct trial *trial, struct error *err)
{
	const struct vmm_config config = { sizeof(config),	 .name = NAME,
					   .image = NAME,	 .memory_bytes = GUEST_MEMORY_BYTES,
					   .warn = keep_warning, .warn_context = &trial->warning };
	struct vmm_task *task;

	if (CALL(err, vmm_create, &config, NULL, &trial->sandbox) < 0 ||
	    CALL(err, vmm_tether, trial->sandbox, &trial->tether) < 0 ||
	    start_program(trial, NULL, &task, err) < 0)
		return -1;
	return finish_program(task, err);
}

static int copy_in(struct trial *trial, const char *destination, struct error *err)
{
	char path[PATH_MAX];
	const struct vmm_copy copy = { sizeof(copy), path_of(trial, "in", path), destination,
				       .timeout_ms = TIMEOUT_MS };

	return write_file(trial, "in", WORD, strlen(WORD), err) < 0
		       ? -1
		       : CALL(err, vmm_copy_in, trial->sandbox, &copy);
}

static int copy_file(struct trial *trial, struct error *err)
{
	char path[PATH_MAX];
	const struct vmm_copy copy = { sizeof(copy), "/copied", path_of(trial, "out", path),
				       .timeout_ms = TIMEOUT_MS };

	if (copy_in(trial, "/copied", err) < 0 ||
	    CALL(err, vmm_copy_out, trial->sandbox, &copy) < 0)
		return -1;
	return check_file(trial, "out", WORD, err);
}

/* This format has digests and patches, and so uses the most of the comparer's libraries. */
static int read_diff(struct trial *trial, struct error *err)
{
	const struct vmm_diff diff = { sizeof(diff), .format = VMM_DIFF_JSON_PATCH,
				       .timeout_ms = TIMEOUT_MS };
	AUTO_CLOSE int fd = create_file(trial, "diff", err);

	if (fd < 0 || copy_in(trial, "/added", err) < 0 ||
	    CALL(err, vmm_diff, trial->sandbox, &diff, fd) < 0)
		return -1;
	return check_file(trial, "diff", "+" WORD, err);
}

static int listen_on_loopback(uint16_t *port, struct error *err)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (void *)&address, sizeof(address)) < 0 || listen(fd, 1) < 0 ||
	    getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }) < 0)
		return fail_errno(err, "cannot listen on the loopback");
	*port = ntohs(address.sin_port);
	return fd_take(&fd);
}

static void greet_guest(int server, struct vmm_task *task)
{
	struct pollfd events[] = { { server, POLLIN, 0 }, { vmm_task_fd(task), POLLIN, 0 } };

	poll(events, ARRAY_LEN(events), -1);
	AUTO_CLOSE int guest = accept4(server, NULL, NULL, SOCK_CLOEXEC);
	if (guest >= 0)
		fd_write_all(guest, WORD, strlen(WORD));
}

static int cross_gateway(struct trial *trial, struct error *err)
{
	char rule[32];
	uint16_t port;
	AUTO_CLOSE int server = listen_on_loopback(&port, err);
	const struct vmm_config changes = { sizeof(changes),
					    .allow = (const char *[]){ rule, NULL } };
	struct vmm_task *task;

	if (server < 0)
		return -1;
	snprintf(rule, sizeof(rule), "localhost:%u", port);
	if (CALL(err, vmm_update, trial->sandbox, &changes) < 0 ||
	    start_program(trial, strchr(rule, ':') + 1, &task, err) < 0)
		return -1;
	greet_guest(server, task);
	return finish_program(task, err);
}

static bool try_step(struct trial *trial, const char *subject,
		     int (*step)(struct trial *, struct error *), const char *success)
{
	struct error err;

	trial->warning.text[0] = '\0';
	bool works = step(trial, &err) == 0;
	if (works)
		reply_finding(subject, VMM_VERDICT_OK, "%s", success);
	else
		reply_finding(subject, VMM_VERDICT_FAILURE, "%s%s", err.text, trial->warning.text);
	return works;
}

static void try_all(struct trial *trial, bool can_boot)
{
	if (!try_step(trial, "import", import_image, "the converter has made an image") ||
	    !can_boot) {
		reply_finding("guest", VMM_VERDICT_WARNING,
			      "not tried, nor a copy, a diff or the gateway; see above");
		return;
	}
	if (!try_step(trial, "guest", boot_guest, "it has booted and run a program"))
		return;
	try_step(trial, "copy", copy_file, "a file has gone in and come out");
	try_step(trial, "diff", read_diff, "the comparer has found a new file");
	try_step(trial, "gateway", cross_gateway,
		 "the stack and the proxy have carried a connection");
}

/* Makes our own state directory. It has a name that `vmm gc` removes, in case we are killed. */
static int move_home(struct trial *trial, struct error *err)
{
	AUTO_CLOSE int sandboxes = home_open(HOME_SANDBOXES, err);
	AUTO_CLOSE int lock = sandboxes < 0 ? -1 : home_begin_change(sandboxes, err);

	if (lock < 0 || home_find(trial->home, err) < 0)
		return -1;
	text_append(trial->home, sizeof(trial->home), "/" HOME_SANDBOXES "/.doctor-XXXXXX");
	if (!mkdtemp(trial->home) || (trial->directory = tree_open(AT_FDCWD, trial->home)) < 0 ||
	    flock(trial->directory, LOCK_SH) < 0 || setenv("VMM_HOME", trial->home, true) < 0)
		return fail_errno(err, "cannot make a directory in " HOME_IN_WORDS);
	return 0;
}

static int clean_up(struct trial *trial, struct error *err)
{
	int result = trial->sandbox ? CALL(err, vmm_remove, trial->sandbox, 0) : 0;

	vmm_close(trial->sandbox);
	fd_close(&trial->tether);
	return tree_remove(AT_FDCWD, trial->home) < 0
		       ? fail_errno(err, "cannot remove %s", trial->home)
		       : result;
}

int main(void)
{
	const struct doctor_request *request = helper_begin(doctor_request_types).body;
	struct trial trial = { .directory = -1, .tether = -1 };
	struct error err;

	vmm_set_names(NULL); /* Our caller chooses the names in the messages that we pass on. */
	int result = move_home(&trial, &err);
	if (result == 0) {
		try_all(&trial, request->can_boot);
		result = clean_up(&trial, &err);
	}
	if (result < 0)
		reply_finding("state", VMM_VERDICT_FAILURE, "%s", err.text);
	reply_result(HELPER_CLIENT_FD, 0, NULL);
	return EXIT_SUCCESS;
}
