#include "spawn.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "attributes.h"
#include "copy.h"
#include "fd.h"
#include "gateway.h"
#include "init.h"
#include "request_private.h"
#include "status.h"
#include "text.h"
#include "tree.h"
#include "user.h"

struct command {
	char **arguments;
	const char *directory, *user, *source, *destination;
	const char *const *exclude;
	bool is_plain;
	struct agent_request request;
};

/*
 * Reads the fields of START, and sets the variables among them. This runs in the child, so nothing
 * is freed.
 */
static int read_fields(const struct wire_frame *start, struct command *command, struct error *err)
{
	char *fields = (char *)start->payload, *end = fields + start->header.size;
	size_t count = 0;

	*command = (struct command){ calloc(start->header.size / 2 + 1, sizeof(char *)),
				     .directory = "/", .user = "0" };
	if (!command->arguments || fields == end || end[-1])
		return fail(err, "cannot read the command");
	for (char *field = fields; field < end; field += strlen(field) + 1) {
		if (*field == WIRE_ARGUMENT)
			command->arguments[count++] = field + 1;
		else if (*field == WIRE_VARIABLE)
			putenv(field + 1);
		else if (*field == WIRE_DIRECTORY)
			command->directory = field + 1;
		else if (*field == WIRE_USER)
			command->user = field + 1;
		else if (*field == WIRE_SOURCE)
			command->source = field + 1;
		else if (*field == WIRE_DESTINATION)
			command->destination = field + 1;
		else if (*field == WIRE_EXCLUDE &&
			 text_list_append(&command->exclude, field + 1, err) < 0)
			return -1;
		else if (*field == WIRE_PLAIN)
			command->is_plain = true;
		else if (*field == WIRE_REQUEST)
			command->request.kind = field + 1;
		else if (*field == WIRE_NUMBER)
			command->request.number = field + 1;
		else if (*field == WIRE_PATH)
			command->request.path = field + 1;
		else if (*field == WIRE_NEW_PATH)
			command->request.destination = field + 1;
	}
	return count || command->source || command->request.kind
		       ? 0
		       : fail(err, "the command is empty");
}

bool spawn_has_field(const struct wire_frame *start, enum wire_field kind)
{
	const char *fields = (const char *)start->payload, *end = fields + start->header.size;

	for (const char *field = fields; field < end;
	     field += strnlen(field, (size_t)(end - field)) + 1)
		if (*field == (char)kind)
			return true;
	return false;
}

static int take_stdio(const int stdio[3], bool terminal, struct error *err)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	setsid();
	for (int fd = 0; fd < 3; fd++)
		if (dup2(stdio[fd], fd) < 0)
			return fail_errno(err, "cannot set up the command's streams");
	if (terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		return fail_errno(err, "cannot take the terminal");
	return 0;
}

/*
 * Runs a copy or a request. No exec closes the agent's descriptors for it, so it must, or other
 * tasks would hang.
 */
static int work_in_place(const struct command *command, int failure, struct error *err)
{
	for (int fd = STDERR_FILENO + 1; fd < failure; fd++)
		close(fd);
	closefrom(failure + 1);
	if (command->request.kind)
		return request_run(&command->request, err);
	int result = command->destination
			     ? copy_unpack(command->source, command->destination, err)
			     : copy_pack(command->source, command->exclude, command->is_plain, err);
	if (result < 0)
		return STATUS_FAILED;
	err->text[0] = '\0';
	return EXIT_SUCCESS;
}

/* Runs in the child. Returns the status to exit with, unless it has executed the command. */
static int become(const struct wire_frame *start, const int stdio[3], int failure,
		  struct error *err)
{
	static struct command command;
	struct utsname names;

	clearenv();
	setenv("PATH", WIRE_USUAL_PATH, true);
	if (uname(&names) == 0)
		setenv("HOSTNAME", names.nodename, true);
	if (start->header.value)
		setenv("TERM", "xterm", true);
	gateway_export_trust();
	if (init_is_running())
		file_write_text("/proc/self/oom_score_adj", "0");
	attributes_prepare(start);
	if (take_stdio(stdio, start->header.value, err) < 0 ||
	    read_fields(start, &command, err) < 0 || user_become(command.user, err) < 0 ||
	    attributes_apply(start, err) < 0)
		return STATUS_FAILED;
	gateway_export_placeholders();
	if (chdir(command.directory) < 0) {
		error_set(err, errno, "cannot enter the directory %s in the guest",
			  command.directory);
		return STATUS_FAILED;
	}
	/* If this fails, so will the copy, with the better error. */
	if (command.destination && spawn_has_field(start, WIRE_PARENTS))
		tree_make_parents(command.destination, 0755);
	if (command.source || command.request.kind)
		return work_in_place(&command, failure, err);

	const char *program = command.arguments[0];
	execvp(program, command.arguments);
	if (errno != ENOENT) {
		error_set(err, errno, "cannot run %s in the guest", program);
	} else if (strchr(program, '/') && access(program, F_OK) == 0) {
		error_set(err, 0, "cannot run %s in the guest: its interpreter is missing",
			  program);
	} else {
		error_set(err, 0, "%s: command not found in the guest", program);
		return STATUS_NOT_FOUND;
	}
	return STATUS_CANNOT_RUN;
}

static int open_terminal(struct child *child, int theirs[3], uint32_t terminal)
{
	struct winsize size = spawn_window_size(terminal);

	child->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (child->terminal < 0 || unlockpt(child->terminal) < 0 ||
	    ioctl(child->terminal, TIOCSWINSZ, &size) < 0)
		return -1;
	for (int fd = 0; fd < 3; fd++) {
		theirs[fd] = ioctl(child->terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
		if (fd != STDERR_FILENO)
			child->stdio[fd] = fcntl(child->terminal, F_DUPFD_CLOEXEC, 0);
	}
	return 0;
}

int spawn(const struct wire_frame *start, struct child *child, struct error *err)
{
	uint32_t terminal = start->header.value;
	int theirs[3] = { -1, -1, -1 }, failure[2] = { -1, -1 };

	*child = (struct child){ .pid = -1, .stdio = { -1, -1, -1 }, .terminal = -1 };
	gateway_refresh_trust();
	if ((terminal ? open_terminal(child, theirs, terminal)
		      : fd_make_stdio(theirs, child->stdio, err)) == 0 &&
	    pipe2(failure, O_CLOEXEC | O_NONBLOCK) == 0)
		child->pid = attributes_fork(start);
	if (child->pid == 0) {
		int status = become(start, theirs, failure[1], err);

		fd_write_all(failure[1], err->text, strlen(err->text));
		_exit(status);
	}
	child->failure = failure[0];
	fd_close(&failure[1]);
	FOR_EACH (fd, theirs)
		fd_close(fd);
	return child->pid < 0 ? fail_errno(err, "cannot start a process in the guest") : 0;
}

void spawn_read_failure(struct child *child, struct error *failure)
{
	if (child->failure < 0)
		return;
	ssize_t size = read(child->failure, failure->text, sizeof(failure->text) - 1);

	failure->text[MAX(size, 0)] = '\0';
	fd_close(&child->failure);
}
