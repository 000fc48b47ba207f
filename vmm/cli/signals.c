#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"
#include "terminal.h"

/* A guest can ignore signals, so this many INTs or TERMs in quick succession kill the task. */
#define INSISTENT_COUNT 3
#define INSISTENT_GAP_MS 1000

static struct vmm_task *_Atomic target, *_Atomic resized;

static bool is_insistent(int number)
{
	static uint64_t deadline_ns;
	static unsigned count;

	if (number != SIGINT && number != SIGTERM)
		return false;
	count = clock_now_ns() < deadline_ns ? count + 1 : 1;
	deadline_ns = clock_after_ms(INSISTENT_GAP_MS);
	return count >= INSISTENT_COUNT;
}

static void forward(int number)
{
	struct vmm_task *task = target;

	if (!task) {
		terminal_restore();
		_exit(STATUS_SIGNAL_BASE + number);
	}
	if (is_insistent(number))
		vmm_task_kill(task);
	else
		vmm_task_signal(task, number);
}

static void follow_resize(int number)
{
	struct vmm_task *task = resized;
	int saved = errno;
	struct winsize size = terminal_size();

	(void)number;
	if (task)
		vmm_task_resize(task, size.ws_row, size.ws_col);
	errno = saved;
}

/* A signal that our parent had us ignore, as nohup does, stays ignored. */
static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART }, before;

	sigfillset(&action.sa_mask);
	if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
		sigaction(number, &action, NULL);
}

void signals_only_resize(struct vmm_task *task)
{
	static const int forwarded[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM
	};

	resized = task;
	FOR_EACH (number, forwarded)
		handle(*number, forward);
	handle(SIGWINCH, follow_resize);
	follow_resize(SIGWINCH); /* The size may have changed while the sandbox started. */
}

void signals_forward_to(struct vmm_task *task)
{
	target = task;
	signals_only_resize(task);
}

void signals_stop_forwarding(void)
{
	target = NULL;
}
