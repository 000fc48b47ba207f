/* The agent's event loop: its connection, its tasks and its children. */
#include "serve.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "clock.h"
#include "fd.h"
#include "task.h"

#define REDIAL_MS 50

struct agent {
	struct link link;
	uint64_t next_dial_ns;
	unsigned dials;
	int child_signals;
	bool child_ended, shutting_down;
	struct task *tasks[WIRE_MAX_TASKS];
};

static int dial(unsigned attempt)
{
	AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
	/* The last connection's port may linger, so each attempt takes another. */
	struct sockaddr_vm ours = { .svm_family = AF_VSOCK,
				    .svm_cid = VMADDR_CID_ANY,
				    .svm_port = WIRE_PRIVILEGED_PORTS - 1 - attempt % 256 };
	struct sockaddr_vm host = { .svm_family = AF_VSOCK,
				    .svm_cid = VMADDR_CID_HOST,
				    .svm_port = WIRE_PORT };

	if (fd < 0 || bind(fd, (struct sockaddr *)&ours, sizeof(ours)) < 0 ||
	    connect(fd, (struct sockaddr *)&host, sizeof(host)) < 0 || fd_set_nonblocking(fd) < 0)
		return -1;
	return fd_take(&fd);
}

static void stay_connected(struct agent *agent)
{
	if (agent->link.socket >= 0 || clock_now_ns() < agent->next_dial_ns)
		return;
	link_attach(&agent->link, dial(agent->dials++));
	agent->next_dial_ns = clock_after_ms(REDIAL_MS);
	link_send(&agent->link, (struct wire_header){ .type = WIRE_HELLO, .value = WIRE_VERSION },
		  NULL, 0);
	FOR_EACH (task, agent->tasks)
		if (*task)
			task_resume(*task);
}

static int obey(struct agent *agent, const struct wire_frame *frame, struct error *err)
{
	const struct wire_header *header = &frame->header;

	if (header->type == WIRE_SHUTDOWN) {
		agent->shutting_down = true;
		return 0;
	}
	if (header->task >= WIRE_MAX_TASKS)
		return fail(err, "there is no task %u", header->task);
	struct task **task = &agent->tasks[header->task];
	if (*task)
		return task_accept(*task, frame, err);
	if (header->type != WIRE_START)
		return fail(err, "task %u has not started", header->task);
	*task = task_start(frame, err);
	return *task ? 0 : -1;
}

/* Orphans come to us too. */
static void reap(struct agent *agent)
{
	struct signalfd_siginfo signal;
	int status;

	if (read(agent->child_signals, &signal, sizeof(signal)) < 0)
		return;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		FOR_EACH (task, agent->tasks)
			if (*task)
				task_child_ended(*task, pid, status);
}

static void wait_for_work(struct agent *agent)
{
	static struct pollset set;

	pollset_clear(&set);
	link_watch(&agent->link, &set);
	if (agent->link.socket < 0)
		pollset_add_deadline(&set, agent->next_dial_ns);
	pollset_add(&set, agent->child_signals, POLLIN, &agent->child_ended);
	FOR_EACH (task, agent->tasks)
		if (*task)
			task_watch(*task, &set);
	pollset_wait(&set);
}

static int work(struct agent *agent, struct error *err)
{
	struct wire_frame frame;
	int result;

	link_pump(&agent->link);
	while ((result = link_receive(&agent->link, &frame, err)) > 0)
		if (obey(agent, &frame, err) < 0)
			return -1;
	if (agent->child_ended)
		reap(agent);
	stay_connected(agent);
	FOR_EACH (task, agent->tasks)
		if (*task)
			task_pump(*task, &agent->link);
	return result;
}

int serve(struct error *err)
{
	static struct agent agent;
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signal(SIGPIPE, SIG_IGN);
	agent.child_signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
	if (agent.child_signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return fail_errno(err, "cannot watch for children");
	if (link_open(&agent.link, err) < 0)
		return -1;
	for (; work(&agent, err) == 0; wait_for_work(&agent))
		if (agent.shutting_down)
			return 0;
	return -1;
}
